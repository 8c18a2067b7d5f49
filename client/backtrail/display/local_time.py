"""Times for people: in the local zone, which is how `--since` reads them back."""

import os
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_WEEKS_COMPARED = 53


class Zone(NamedTuple):
    name: str
    """As the daemon knows it, such as Asia/Tokyo. Empty for days as the logs wrote them."""
    label: str


AS_LOGGED = Zone("", "as logged")


def minute(written: str, with_zone: bool = False) -> str:
    """Return a logged time to the minute, in the local zone. One with no zone, or unreadable, stays as it is."""
    try:
        moment = datetime.fromisoformat(written)
        if moment.tzinfo:
            local = moment.astimezone()
            shown = local.replace(tzinfo=None).isoformat(" ", "minutes")
            return f"{shown} {local.tzname()}" if with_zone else shown
    except (ValueError, OverflowError, OSError):
        pass
    return written[:16].replace("T", " ")


def day(written: str) -> str:
    """Return the local day of a logged time."""
    return minute(written)[: len("YYYY-MM-DD")]


def is_utc() -> bool:
    return time.timezone == 0 and not time.daylight


def local_zone() -> Zone:
    """Return the local zone. If the system gives no name for it, as with TZ=PST8, find a zone whose clocks agree."""
    from zoneinfo import ZoneInfo, available_timezones

    if is_utc():
        return Zone("UTC", "UTC")
    names = available_timezones()
    setting = os.environ.get("TZ", "").removeprefix(":") or os.path.realpath("/etc/localtime")
    name = setting.rpartition("zoneinfo/")[2]
    if name in names:
        return Zone(name, name)
    now = datetime.now(UTC)
    samples = [(now - timedelta(weeks=weeks)).astimezone() for weeks in range(_WEEKS_COMPARED)]
    # The zones under Etc have had one offset at all times.
    for name in sorted(names, key=lambda name: (not name.startswith("Etc/"), name)):
        zone = ZoneInfo(name)
        if all(sample.astimezone(zone).utcoffset() == sample.utcoffset() for sample in samples):
            return Zone(name, time.strftime("%Z"))
    return AS_LOGGED
