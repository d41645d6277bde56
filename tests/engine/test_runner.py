import sqlite3
import threading

from tests.support.scripted_server import hold
from tui_agent.agent.feature import Feature


class Ending(Feature):
    def __init__(self, ended, fails=False):
        self._ended, self._fails = ended, fails

    async def on_turn_end(self, agent):
        self._ended.append(self)
        if self._fails:
            raise sqlite3.OperationalError("database or disk is full")


async def test_every_feature_hears_of_a_turns_end_although_the_store_fails(launch, model):
    session, ended = await launch(), []
    services = session.engine.host.shown.services
    services.features = [*services.features, *(added := [Ending(ended, fails=True), Ending(ended)])]
    model.script([hold(threading.Event())])
    session.submit("wait")
    await session.until(model.holding.is_set)
    services.store.execute("CREATE TEMP TRIGGER full BEFORE INSERT ON inbox BEGIN SELECT RAISE(FAIL, 'full'); END")

    assert (await session.interrupt()).outcome == "interrupted"
    assert ended == added
    assert "disk is full" in session.notices
    assert session.status.state == "failed"
