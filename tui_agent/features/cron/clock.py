"""Wall time, the local zone and cron arithmetic."""

import asyncio
import time
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from tui_agent.protocol.errors import UserError

MAX_EXPRESSION_CHARS = 200
_FIELDS = "minute hour day-of-month month day-of-week"


class Clock:
    """All that schedules know of time, so that another can be handed in."""

    def now(self) -> float:
        return time.time()

    def zone(self) -> str:
        """The local zone's name; empty if the system has rules but no name for them."""
        import tzlocal

        try:
            name = tzlocal.get_localzone_name() or ""
            _rules(name)
        except (LookupError, ValueError, OSError) as error:
            raise UserError(
                f"The local time zone is unclear ({error}). Set TZ to a name such as Europe/Berlin."
            ) from None
        return name

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Callable[[], None]:
        """Returns the function that cancels it."""
        return asyncio.get_running_loop().call_later(seconds, callback).cancel


def instants(expression: str, zone: str, after: float) -> Iterator[float]:
    """The times at which it is due, from just after `after`."""
    from cronsim import CronSim, CronSimError

    if len(expression) > MAX_EXPRESSION_CHARS:
        raise UserError(f"A cron expression has at most {MAX_EXPRESSION_CHARS} characters.")
    if (count := len(expression.split())) != len(_FIELDS.split()):
        raise UserError(f"A cron expression has five fields ({_FIELDS}); '{expression}' has {count}.")
    try:
        times = CronSim(expression, local(after, zone))
    except CronSimError as error:
        raise UserError(f"{error} in '{expression}'. The fields are {_FIELDS}.") from None
    # In the hour that autumn repeats, cronsim offers the first pass again, which is already past.
    return (instant for instant in map(datetime.timestamp, times) if instant > after)


def local(instant: float, zone: str) -> datetime:
    return datetime.fromtimestamp(instant, _rules(zone))


def full_time(instant: float, zone: str) -> str:
    return f"{local(instant, zone):%a %Y-%m-%d %H:%M %Z}"


def _rules(zone: str) -> tzinfo:
    import tzlocal

    return ZoneInfo(zone) if zone else tzlocal.get_localzone()
