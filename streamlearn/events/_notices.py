"""What an event model warns of. Each subject comes up once in a model's life."""

import warnings
from collections.abc import Hashable, Iterator

from streamlearn._core import notices
from streamlearn.events import _leaks
from streamlearn.events._kernel import kernel

TOO_LATE = (
    "a label came after its row's wait was over, and was not learned: that row has been closed. "
    "If such labels matter, make wait longer"
)


def announce(state: kernel.EventState) -> None:
    """Call it without the lock, as a warning may run the user's code."""
    for subject, message in _news(state):
        if state.tell_once(subject):
            warnings.warn(message, stacklevel=4)


def _news(state: kernel.EventState) -> Iterator[tuple[Hashable, str]]:
    is_check_due, set_aside, n_overflowed, n_forgotten, unmet = state.take_news()
    if n_overflowed:
        yield (
            "open rows",
            f"over {kernel.MOST_OPEN:,} rows await a label, so the oldest are being dropped. Give "
            "wait if some labels never come, and record=False to a question that is no event",
        )
    if n_forgotten:
        yield (
            "values",
            "the model holds as many ids, categories and words as it can, so it now forgets the "
            "rarest and idlest. Drop any column whose values never repeat",
        )
    if set_aside is not None:
        yield "target", notices.of_target("target", set_aside[1])
    if not is_check_due:
        return
    for name in unmet:
        yield ("unmet", name), f"{name!r} is named in entities or text, but no row has had it"
    for name, kind in _leaks.found(state).items():
        yield (
            ("leak", name),
            f"column {name!r} gives the answer away: it looks like the {kind}, left in the row. If "
            "it is not known when a row is asked, remove it, and learn again from the start",
        )
