"""Tags that mark chunks, such as "B-NP", and which of them may follow which."""

import functools
import itertools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import values

Rule = Callable[[Any, Any], bool]

# The marks of a chunk's first token, of those inside, of its last, and of a chunk of one token.
MARKS = {"IOB2": "BI", "IOBES": "BIES", "BILOU": "BILU"}

# Numbers, and marks that are spelled otherwise: "M-X", "B_X", "b-x" and "X-B".
_FOREIGN = re.compile(r"-?\d+|[BIESLUM]([\W_].*)?|.+[-_][BIESLUM]", re.IGNORECASE | re.DOTALL)


def split_tag(label: Any) -> tuple[str, str]:
    """The mark and the type of a tag. A label that is only a type has the mark ""."""
    if isinstance(label, str):
        mark, _, kind = label.partition("-")
        if label == "O" or mark in ("B", "I", "E", "S", "L", "U"):
            return mark, kind
        if not _FOREIGN.fullmatch(label):
            return "", label
    raise ValueError(
        f"the label {label!r} is not a chunk tag: write tags as text such as 'B-NP', 'I-NP' and "
        "'O', with the mark first and then a hyphen, and with 'I' for the 'M' of BMES"
    )


@functools.lru_cache(maxsize=2**14)
def _follows(scheme: str, previous: Any, label: Any) -> bool:
    (last, last_kind), (mark, kind) = (_marked(scheme, tag) for tag in (previous, label))
    is_open = last in "BI"
    if mark in "IEL":
        return is_open and kind == last_kind
    return not is_open or scheme == "IOB2"  # whose chunks end unmarked


def _marked(scheme: str, label: Any) -> tuple[str, str]:
    mark, kind = split_tag("O" if label is None else label)
    if mark not in (*MARKS[scheme], "O"):
        allowed = ", ".join(f"'{mark}-X'" for mark in MARKS[scheme])
        raise ValueError(f"the label {label!r} is not in {scheme}, which has {allowed} and 'O'")
    return mark, kind


class Scheme:
    """Says which label may follow which. None stands for the start and the end of a sentence."""

    def __init__(self, scheme: str | Rule) -> None:
        if callable(scheme):
            self._allows = scheme
        elif isinstance(scheme, str) and scheme in MARKS:
            self._allows = functools.partial(_follows, scheme)
        else:
            raise ValueError(
                f"scheme must be None, {', '.join(map(repr, MARKS))} or a function of two labels, "
                f"not {scheme!r}"
            )

    def check(self, tags: Sequence[Hashable], row: int | None) -> None:
        """Refuse a sentence's labels if those that are known break the scheme."""
        n = len(tags)
        for at, (previous, label) in enumerate(itertools.pairwise([None, *tags, None])):
            is_known = (previous is not None or at == 0) and (label is not None or at == n)
            if n and is_known and not self._allows(previous, label):
                place = "come first" if at == 0 else f"follow {previous!r}"
                fault = f"{previous!r} come last" if at == n else f"{label!r} {place}"
                raise ValueError(
                    f"at {values.describe('token', min(at, n - 1), row)}, the scheme does not let "
                    f"{fault}: mend the labels, or choose the scheme that they are in"
                )

    def barriers(self, labels: Sequence[Hashable], done: Any = None) -> NDArray[np.float64]:
        """0 for each link that is allowed and -inf for the rest, laid out as the links' weights.

        `done` is the answer for some first labels, about which the rule is not asked again.
        """
        n, n_done = len(labels), 0 if done is None else done.shape[1]
        table = np.zeros((n + 2, n))
        table[: n_done + 2, :n_done] = 0 if done is None else done
        for k, label in enumerate(labels[n_done:], n_done):
            table[:2, k] = self._barrier(None, label), self._barrier(label, None)
            for j, other in enumerate(labels[: k + 1]):
                table[2 + j, k] = self._barrier(other, label)
                table[2 + k, j] = self._barrier(label, other)
        return table

    def _barrier(self, previous: Any, label: Any) -> float:
        return 0 if self._allows(previous, label) else -np.inf
