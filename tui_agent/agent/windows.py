"""How many tokens a model takes: by the table, by the user's word, or by what its server has said."""

from tui_agent.models.model import Model
from tui_agent.store.database import Store

_STEPS = [["CREATE TABLE windows (server TEXT, model TEXT, tokens INTEGER NOT NULL, PRIMARY KEY (server, model))"]]


class Windows:
    def __init__(self, store: Store) -> None:
        store.migrate("windows", _STEPS)
        self._store = store
        self._learnt_now: set[tuple[str, str]] = set()

    def of(self, model: Model) -> int:
        """The user's figure beats one from an earlier run, as the server may have been given more room since."""
        key = (model.connection.url, model.id)
        stated: int | None = self._store.value("SELECT tokens FROM windows WHERE server = ? AND model = ?", *key)
        if model.window:
            return min(model.window, stated) if stated and key in self._learnt_now else model.window
        return stated or model.info.window

    def learn(self, model: Model, tokens: int) -> None:
        key = (model.connection.url, model.id)
        self._learnt_now.add(key)
        self._store.execute("INSERT OR REPLACE INTO windows VALUES (?, ?, ?)", *key, tokens)
