"""Names, counts and errors, as the command says them."""

import difflib
import math
import re
import warnings
from collections.abc import Callable, Collection, Sequence

MOST_LISTED = 60

# The library advises Python's users. The same advice, for the command's:
_ADVICE = {
    r"\.? See wild_counts": "",
    r"drop it with river\.compose\.Discard": "leave it out with --drop",
    r"remove it, and learn again from the start": "replay with --drop, or with --label-time",
    r"None says so better": "name it with --missing",
    r"Give wait (if some labels never come).*": r"Give --wait \1",
}


def note(message: str) -> None:
    """Tell the user, in the way that the models do."""
    warnings.warn(message, stacklevel=2)


def of_warning(message: str) -> str:
    for python, command in _ADVICE.items():
        message = re.sub(python, command, message)
    return f"{message}."


def of_error(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error).strip().partition("\n")[0] or type(error).__name__


def quoted(cell: object) -> str:
    return repr(f"{cell[:57]}..." if isinstance(cell, str) and len(cell) > 60 else cell)


def listed(
    things: Collection[object], most: int = MOST_LISTED, show: Callable[[object], str] = quoted
) -> str:
    shown = ", ".join(map(show, list(things)[:most]))
    return shown if len(things) <= most else f"{shown} and {len(things) - most:,} more"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def figure(number: float, digits: int = 4) -> str:
    if math.isfinite(number) and 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:,.0f}"
    return f"{number:.{digits}g}"


def no_such_column(option: str, name: str, names: Sequence[str]) -> ValueError:
    by_lower = {known.lower(): known for known in names}
    near = difflib.get_close_matches(name.lower(), by_lower, 1)
    guess = f" (did you mean {by_lower[near[0]]!r}?)" if near else ""
    return ValueError(f"{option} {name!r} is no column{guess}: the file has {listed(names)}")
