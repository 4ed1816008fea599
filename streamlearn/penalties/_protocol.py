"""All that a solver or a model may ask of a penalty.

A `Penalty` keeps these hooks private, so that they cannot clash with the names in a user's
subclass. Code outside this package reaches them only through the functions here.
"""

import copy
from collections.abc import Collection, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn.penalties._base import Layout, Names, Penalty
from streamlearn.penalties._groups import GroupLasso
from streamlearn.penalties._operator import Operator
from streamlearn.penalties._term import Term

P = TypeVar("P", bound=Penalty)


def parts(penalty: Penalty) -> list[Penalty]:
    """The terms of a sum, or else the penalty alone."""
    return penalty._parts


def is_automatic(penalty: Penalty) -> bool:
    """Whether some strength is left to the model."""
    return penalty._automatic


def with_strengths(penalty: Penalty) -> list[Penalty]:
    """Its parts, but for the constraints."""
    return [part for part in penalty._parts if not part._is_constraint]


def learned_axes(penalty: Penalty) -> set[str]:
    """Which of "inputs" and "outputs" the model must supply the correlations of."""
    return penalty._learned_axes


def check_names(penalty: Penalty, axis: str, names: Names) -> None:
    """Raise now whatever binding to these new names would raise."""
    penalty._check_names(axis, names)


def at(part: P, alpha: float | None) -> P:
    """A copy of one term, with this strength."""
    return part._at(alpha)


def filled(penalty: Penalty, alpha: float) -> Penalty:
    """The penalty, with this strength wherever none was given."""
    return penalty._filled(alpha)


def fixed(penalty: Penalty, layout: Layout, automatic: float, scale: float = 1.0) -> Penalty:
    """The penalty, with the strengths that `Operator.set_strengths` would give it."""
    return penalty._fixed(layout, automatic, scale)


def term(part: Penalty, layout: Layout) -> Term:
    """One term's kernel, which says what shortcuts a solver may take."""
    return part._term(layout)


def bind(penalty: Penalty, layout: Layout) -> Operator:
    """The penalty's value and proximal step, for weights with these names."""
    return penalty._bind(layout)


def prepare(
    penalty: Penalty, weights: ArrayLike, inputs: Names | None, outputs: Names | None
) -> tuple[NDArray[np.float64], Operator]:
    """A user's weights as a checked matrix, and the penalty bound to it."""
    return penalty._prepare(weights, inputs, outputs)


def groups_of(grouping: GroupLasso, name: Hashable) -> Collection[Hashable]:
    return grouping._groups_of(name)


def group_weight(grouping: GroupLasso, group: Hashable, members: Names = ()) -> float | None:
    """None if it is the root of the number of names seen, of which these are some."""
    return grouping._fixed_weight(group, members)


def is_disjoint(grouping: GroupLasso) -> bool:
    return grouping._disjoint


def weighing_alike(grouping: GroupLasso) -> GroupLasso:
    """A copy in which a group with no given weight has 1, whatever its size."""
    alike: Any = copy.copy(grouping)
    alike._fixed_weight = lambda group, _=(): (grouping.weights or {}).get(group, 1.0)
    return alike
