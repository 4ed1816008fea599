"""Progress bars for long calls. There are none outside `progress()`."""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


class Bars:
    """Draws one bar at a time."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._bar: Any = None

    def show(self, done: int, total: int | None, unit: str) -> None:
        """A bar begins when `done` is zero, and ends when it reaches `total`."""
        if not done:
            from tqdm.auto import tqdm  # slow to import, and most programs never need it

            self.close()
            self._bar = tqdm(**{"total": total, "unit": unit} | self._options)
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


_bars: contextvars.ContextVar[Bars | None] = contextvars.ContextVar("bars", default=None)
current = _bars.get


@contextlib.contextmanager
def progress(**options: Any) -> Iterator[None]:
    """Show a bar for each batch call and each `parallel` call that this thread makes in the block.

    The options are those of tqdm. With `delay=1`, calls of under a second show nothing.

    Examples
    --------
    >>> import sys
    >>> import numpy as np
    >>> import streamlearn
    >>> model = streamlearn.metric_learning.KNNClassifier()
    >>> with streamlearn.progress(file=sys.stdout, bar_format="{n} of {total}"):
    ...     model.learn_many(np.eye(4), [0, 1, 0, 1])
    0 of 4...4 of 4
    """
    token = _bars.set(bars := Bars(options))
    try:
        yield
    finally:
        _bars.reset(token)
        bars.close()


@contextlib.contextmanager
def counter(total: int | None, unit: str, wanted: bool = False) -> Iterator[Callable[[], None]]:
    """A function to call after each step. Calls made inside the block draw no bars of their own."""
    bars = current() or (Bars({}) if wanted else None)
    if bars is None:
        yield lambda: None
        return
    token, steps = _bars.set(None), itertools.count(1)
    try:
        bars.show(0, total, unit)
        yield lambda: bars.show(next(steps), total, unit)
    finally:
        _bars.reset(token)
        bars.close()


def tracked(items: Collection[T], unit: str) -> Iterator[T]:
    """The items, counted on a bar if bars are wanted."""
    bars = current()
    if bars is None:
        yield from items
        return
    bars.show(0, len(items), unit)
    for done, item in enumerate(items, 1):
        yield item
        bars.show(done, len(items), unit)
