"""A clock that tests move by hand."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from tui_agent.engine import wiring
from tui_agent.features.cron import Cron

ZONE = "Europe/Berlin"


class FakeClock:
    def __init__(self, monkeypatch, start="2027-03-01 07:59"):
        """Every engine started afterwards keeps its schedules by this clock."""
        self.timers = {}
        self.set(start)
        monkeypatch.setattr(wiring, "Cron", partial(Cron, clock=self))

    def now(self):
        return self.time

    def zone(self):
        return ZONE

    def call_later(self, seconds, callback):
        self.timers[callback] = seconds
        return lambda: self.timers.pop(callback, None)

    def set(self, local_time):
        self.time = datetime.fromisoformat(local_time).replace(tzinfo=ZoneInfo(ZONE)).timestamp()

    def ring(self):
        timers, self.timers = self.timers, {}
        for callback in timers:
            callback()
