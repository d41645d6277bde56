"""Small values that an agent keeps across restarts."""

import json
from typing import Any

from tui_agent.store.codec import dump
from tui_agent.store.database import Store


class State:
    """Values are JSON. Start a key with the feature's name, and use many small values rather than one that grows."""

    def __init__(self, store: Store, agent: str) -> None:
        self._store = store
        self._agent = agent
        rows = store.execute("SELECT key, value FROM state WHERE agent = ?", agent)
        self._values: dict[str, str] = {json.loads(row["key"]): row["value"] for row in rows}

    def get(self, key: str, default: Any = None) -> Any:
        return json.loads(self._values[key]) if key in self._values else default

    def set(self, key: str, value: object) -> None:
        text = dump(value)
        if self._values.get(key) != text:
            # Keys hold file names, which need not be valid Unicode.
            self._store.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", self._agent, dump(key), text)
            self._store.on_commit(lambda: self._values.update({key: text}))

    def forget(self, prefix: str) -> None:
        """Drop every key that starts this way."""
        with self._store.transaction():
            for key in [key for key in self._values if key.startswith(prefix)]:
                self._store.execute("DELETE FROM state WHERE agent = ? AND key = ?", self._agent, dump(key))
                del self._values[key]
