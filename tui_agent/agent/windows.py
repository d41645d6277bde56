"""How many tokens a model takes: by the table, by the user's word, or by what its server has said."""

from tui_agent.models.catalog import describe
from tui_agent.store.database import Store

_STEPS = [["CREATE TABLE windows (server TEXT, model TEXT, tokens INTEGER NOT NULL, PRIMARY KEY (server, model))"]]


class Windows:
    def __init__(self, store: Store) -> None:
        store.migrate("windows", _STEPS)
        self._store = store
        self._learnt_now: set[tuple[str, str]] = set()
        self.server = ""
        self.configured: int | None = None

    def of(self, model: str) -> int:
        """The user's figure beats one from an earlier run, as the server may have been given more room since."""
        stated: int | None = self._store.value(
            "SELECT tokens FROM windows WHERE server = ? AND model = ?", self.server, model
        )
        if self.configured:
            return (
                min(self.configured, stated) if stated and (self.server, model) in self._learnt_now else self.configured
            )
        return stated or describe(model).window

    def learn(self, model: str, tokens: int) -> None:
        self._learnt_now.add((self.server, model))
        self._store.execute("INSERT OR REPLACE INTO windows VALUES (?, ?, ?)", self.server, model, tokens)
