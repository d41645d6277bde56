import sqlite3

import pytest

from tui_agent.protocol.errors import UserError
from tui_agent.store.conversations import Conversations
from tui_agent.store.database import Store


def test_the_store_is_private(tmp_path):
    store = Store(tmp_path / "state")
    assert store.path.stat().st_mode & 0o077 == 0
    assert store.path.parent.stat().st_mode & 0o077 == 0


def test_a_damaged_store_is_set_aside_whole(tmp_path):
    (tmp_path / "store.sqlite3").write_bytes(b"not a database" * 100)
    store = Store(tmp_path)
    assert store.set_aside.read_bytes() == b"not a database" * 100
    assert Conversations(store).newest_first() == []


def test_migrations_run_once_and_a_newer_store_is_refused(tmp_path):
    steps = [["CREATE TABLE t (a)", "INSERT INTO t VALUES (1)"], ["UPDATE t SET a = a + 1"]]
    Store(tmp_path).migrate("feature", steps[:1])
    for _ in range(2):
        (store := Store(tmp_path)).migrate("feature", steps)
    assert store.value("SELECT a FROM t") == 2
    with pytest.raises(UserError, match="newer"):
        store.migrate("feature", steps[:1])


def test_a_failed_transaction_leaves_no_row_and_tells_nobody(tmp_path):
    store, told = Store(tmp_path), []
    with pytest.raises(KeyError), store.transaction():
        Conversations(store).remember_prompt("lost")
        store.on_commit(lambda: told.append("saved"))
        raise KeyError
    with store.transaction():
        Conversations(store).remember_prompt("kept")
    assert (Conversations(store).prompts(), told) == (("kept",), [])


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"Cannot keep conversations in .*file/state"):
        Store(tmp_path / "file" / "state")


def test_damage_deep_in_the_file_gets_it_set_aside_at_the_next_launch(tmp_path):
    store = Store(tmp_path)
    page = store.value("SELECT rootpage FROM sqlite_master WHERE name = 'conversations'")
    size = store.value("PRAGMA page_size")
    store.close()
    with store.path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)

    with pytest.raises(sqlite3.DatabaseError, match="next launch"):
        Conversations(Store(tmp_path)).newest_first()
    assert (fresh := Store(tmp_path)).set_aside.exists()
    assert Conversations(fresh).newest_first() == []
