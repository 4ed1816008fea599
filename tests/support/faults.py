"""Acts at every point of a call where an exception could land.

Python runs a signal's handler only in bytecode, so each line of Python is such a point. Compiled
code can fail only where it allocates, so NumPy's allocators are given a line of Python too.
"""

import contextlib
import functools
import gc
import itertools
import sys
from pathlib import Path

import numpy as np
import pytest

ALLOCATORS = ("array", "concatenate", "empty", "empty_like", "zeros")


class Stop(BaseException):
    """Like SystemExit and KeyboardInterrupt, it passes through `except Exception`."""


def _allocate(allocator, *arguments, **options):
    return allocator(*arguments, **options)


@contextlib.contextmanager
def visible_allocations():
    with pytest.MonkeyPatch.context() as patch:
        for name in ALLOCATORS:
            patch.setattr(np, name, functools.partial(_allocate, getattr(np, name)))
        yield


def _is_ours(frame):
    return frame.f_globals.get("__name__", "").startswith("streamlearn")


def at_every_point(work, act):
    """Run `work`, with `act(frame)` called at each line and return of the library's Python code.

    Other code knows nothing of the model, so each call of it counts as one point.
    """

    def trace(frame, event, _):
        if _is_ours(frame):
            if event in ("line", "return"):
                act(frame)
            return trace
        if _is_ours(frame.f_back):
            act(frame)
        return None

    usual, collecting = sys.gettrace(), gc.isenabled()
    gc.disable()  # a finalizer would add points of its own
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(usual)
        if collecting:
            gc.enable()


def stopped_at(point, work):
    """The exception that ended `work` at this point, or None if it has fewer."""
    points = itertools.count()

    def stop(_):
        if next(points) == point:
            raise Stop

    try:
        at_every_point(work, stop)
    except Stop as error:
        return error
    return None


def place(error):
    """The last few lines of the library, compiled ones too, that an exception came through."""
    lines, entry = [], error.__traceback__
    while entry:
        path = Path(entry.tb_frame.f_code.co_filename)
        if "streamlearn" in path.parts or path.suffix == ".pyx":
            lines.append(f"{path.name}:{entry.tb_lineno}")
        entry = entry.tb_next
    return " > ".join(lines[-4:])
