"""The `penalty` argument of the structured learners."""

from typing import Any

from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Penalty, Sum, checked


def resolved(penalty: Any, alpha: float) -> Penalty:
    """The penalty, with this strength wherever it has none. None is the empty sum."""
    if checked(penalty) is None:
        return Sum()
    if protocol.learned_axes(penalty):
        raise ValueError(
            f"a structured model cannot learn the tree or the edges of {penalty!r}: give them"
        )
    return protocol.filled(penalty, alpha)
