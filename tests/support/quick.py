"""`make quick`, as a pytest plugin: the first test of each file, so a new file is in at once."""

LEFT_OUT = (
    "tests/engine/test_clients.py",
    "tests/engine/test_layouts.py",
    "tests/evals",
    "tests/frontends/acp",
    "tests/frontends/demo",
    "tests/parallel/landing/test_crashes.py",
    "tests/parallel/outside",
    "tests/parallel/review/test_desk.py",
    "tests/parallel/team/test_briefing.py",
    "tests/parallel/team/test_tasks.py",
    "tests/parallel/test_real_projects.py",
    "tests/parallel/test_room.py",
    "tests/program",
)
"""They begin with a whole run of the program or of a team, which takes seconds."""


def pytest_ignore_collect(collection_path, config):
    return any(collection_path == config.rootpath / path for path in LEFT_OUT) or None


def pytest_collection_modifyitems(items):
    first = {}
    for item in items:
        first.setdefault(item.path, item)
    items[:] = first.values()
