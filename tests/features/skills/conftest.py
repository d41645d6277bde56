import pytest


@pytest.fixture
def write():
    def write(path, body="Do it.", front="description: A skill"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\n{front}\n---\n{body}\n")
        return path

    return write
