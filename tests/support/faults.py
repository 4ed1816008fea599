"""Acts at every point of a call where an exception could land.

Python runs a signal's handler only in bytecode, so each line of Python is such a point. Compiled
code can fail only where it allocates, so each request for an array's memory is one too.
"""

import collections
import gc
import sys
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from tests.support import allocator


class Stop(BaseException):
    """Like SystemExit and KeyboardInterrupt, it passes through `except Exception`."""


class Point(NamedTuple):
    code: CodeType
    line: int
    size: int | None  # in bytes, of an allocation


def _is_ours(frame):
    return frame.f_globals.get("__name__", "").startswith("streamlearn")


def at_every_point(work, stops_at, kind=Stop):
    """Run `work`, and stop it at the first point of which `stops_at(point)` is true.

    A point is a line or return of the library's Python code, where `kind` is raised, or an
    allocation, which fails. Other code knows nothing of the model, so a call of it is one point.
    """
    asking = False

    def ask(frame, size=None):
        nonlocal asking
        if asking:
            return False
        asking = True
        try:
            return stops_at(Point(frame.f_code, frame.f_lineno, size))
        finally:
            asking = False

    def trace(frame, event, _):
        ours = _is_ours(frame)
        if asking or frame.f_globals is vars(allocator):
            return None
        if (event in ("line", "return") if ours else _is_ours(frame.f_back)) and ask(frame):
            raise kind
        return trace if ours else None

    usual, collecting = sys.gettrace(), gc.isenabled()
    gc.disable()  # a finalizer would add points of its own
    try:
        with allocator.refusing(lambda frame, size: _is_ours(frame) and ask(frame, size)):
            sys.settrace(trace)
            work()
    finally:
        sys.settrace(usual)
        if collecting:
            gc.enable()


def points_of(work):
    points = []
    at_every_point(work, points.append)
    return points


def stopped_somewhere_new(work, tried, visits, handler):
    """The exception that ended `work` at its first point that is not in `tried`, or else None.

    A point in a loop is new on each of its first few `visits`. If it is a line of Python,
    `handler()` is called there first, as a signal's would be.
    """
    counts, n_tried = collections.Counter(), len(tried)

    def is_new(point):
        if len(tried) > n_tried:  # this is the cleaning up
            return False
        counts[point] += 1
        tried.add((point, min(counts[point], visits)))
        if len(tried) > n_tried and point.size is None:
            handler()
        return len(tried) > n_tried

    try:
        at_every_point(work, is_new)
    except (Stop, MemoryError) as error:
        return error
    assert len(tried) == n_tried, "the exception was swallowed"
    return None


def place(error):
    """The last few lines of the library, compiled ones too, that an exception came through."""
    lines, entry = [], error.__traceback__
    while entry:
        path = Path(entry.tb_frame.f_code.co_filename)
        if "streamlearn" in path.parts or path.suffix == ".pyx":
            lines.append(f"{path.name}:{entry.tb_lineno}")
        entry = entry.tb_next
    return " > ".join(lines[-4:]) or "the return"
