"""The values that pandas hands out as categories and keys. It is imported only to make one."""

import datetime
import importlib
import zoneinfo
from collections.abc import Callable
from typing import Any

import numpy as np


def _pandas() -> Any:
    return importlib.import_module("pandas")


def _timestamp_parts(stamp: Any) -> list[Any]:
    zone = stamp.tzinfo
    if zone is not None and not isinstance(zone, zoneinfo.ZoneInfo | datetime.timezone):
        name = getattr(zone, "zone", None)  # of pytz
        zone = zoneinfo.ZoneInfo(name) if name else datetime.timezone(stamp.utcoffset())
    return [stamp.asm8, zone]


def _timestamp(instant: np.datetime64, zone: datetime.tzinfo | None) -> Any:
    if zone is not None and not isinstance(zone, datetime.tzinfo):  # text could name a file
        raise ValueError("a Timestamp has no valid time zone")
    stamp = _pandas().Timestamp(instant)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


# By the name of each type: how to take a value apart, and how to make it again.
TYPES: dict[str, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "Timestamp": (_timestamp_parts, _timestamp),
    "Timedelta": (lambda span: [span.asm8], lambda span: _pandas().Timedelta(span)),
    "Interval": (
        lambda band: [band.left, band.right, band.closed],
        lambda left, right, closed: _pandas().Interval(left, right, closed),
    ),
    "Period": (
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, unit: _pandas().Period(ordinal=ordinal, freq=unit),
    ),
}
