"""The group lasso."""

import collections
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

from streamlearn._core import params
from streamlearn._core.categories import Category
from streamlearn.penalties._base import AXES, Layout, Names, Penalty, is_name
from streamlearn.penalties._simple import largest_norm
from streamlearn.penalties._structures import Groups
from streamlearn.penalties._term import Term

Grouping = Mapping[Any, Iterable[Any]] | Callable[[Any], Hashable]


class GroupLasso(Penalty):
    """`alpha * Σ_g weight_g ‖w_g‖` (Yuan and Lin, 2006). It drops whole groups.

    Groups may overlap: the zeros are then a union of groups (Jenatton, Audibert and Bach, 2011).
    A group of outputs is kept or dropped for each feature separately. A group of inputs is kept
    or dropped for each target or label separately, but for all the classes of a classifier.

    Parameters
    ----------
    alpha
        The strength, or None for the model to pick it.
    groups
        `{group: names}`, or a function from a name to its group or to None. Names need not have
        been seen yet, and a column of categories stands for all its values. A function is given
        each of those as `(column, value)`. Names in no group go unpenalised.
    weights
        `{group: weight}`. The default is the root of the number of names listed, or with a
        function or a column of categories, of the number seen so far.
    over
        Whether the names are those of "inputs" or of "outputs".

    Examples
    --------
    >>> from streamlearn.penalties import GroupLasso
    >>> penalty = GroupLasso(1.0, {"size": ["height", "width"], "age": ["age"]})
    >>> penalty.prox([0.6, 0.8, 3.0], inputs=["height", "width", "age"])
    array([0., 0., 2.])
    """

    def __init__(
        self,
        alpha: float | None,
        groups: Grouping,
        weights: Mapping[Any, float] | None = None,
        over: str = "inputs",
    ) -> None:
        super().__init__(alpha)
        self.groups = groups if callable(groups) else checked_groups(groups)
        self.over = params.choice("over", over, AXES)
        if weights is not None and not isinstance(weights, Mapping):
            raise ValueError(f"weights must be None or {{group: weight}}, not {weights!r}")
        self.weights = weights and {
            group: params.real(f"the weight of group {group!r}", weight)
            for group, weight in weights.items()
        }
        self._homes: dict[Hashable, list[Hashable]] = {}
        if not callable(self.groups):
            if unknown := [group for group in weights or () if group not in self.groups]:
                raise ValueError(f"weights are given for {unknown!r}, which are not groups")
            for group, names in self.groups.items():
                for name in names:
                    self._homes.setdefault(name, []).append(group)

    def _groups_of(self, name: Hashable) -> Collection[Hashable]:
        if not callable(self.groups):
            own = self._homes.get(name, [])
            if type(name) is not Category:
                return own
            return own + [group for group in self._homes.get(name.column, ()) if group not in own]
        if not is_name(group := self.groups(name)):
            raise TypeError(f"the group of {name!r} must be hashable, not {group!r}")
        return () if group is None else (group,)

    def _fixed_weight(self, group: Hashable, members: Iterable[Hashable] = ()) -> float | None:
        """None if it is the root of the number of names seen, of which these are some."""
        if self.weights and group in self.weights:
            return self.weights[group]
        if callable(self.groups) or any(group not in self._homes.get(name, ()) for name in members):
            return None
        return math.sqrt(len(self.groups[group]))

    @property
    def _disjoint(self) -> bool:
        values = [Category(*name) for name in self._homes if type(name) is tuple and len(name) == 2]
        return all(len(self._groups_of(name)) == 1 for name in [*self._homes, *values])

    def _check_names(self, axis: str, names: Names) -> None:
        if axis == self.over and callable(self.groups):
            for name in names:
                self._groups_of(name)

    def _members(self, layout: Layout) -> dict[Hashable, list[int]]:
        names, members = getattr(layout, self.over), collections.defaultdict(list)
        # The feature that marks a column's category as missing never has a weight.
        markers = {name.column for name in names if type(name) is Category}
        for position, name in enumerate(names):
            for group in () if name in markers else self._groups_of(name):
                members[group].append(position)
        return members

    def _weight(self, group: Hashable, members: list[int], layout: Layout) -> float:
        names = getattr(layout, self.over)
        fixed = self._fixed_weight(group, [names[j] for j in members])
        return math.sqrt(len(members)) if fixed is None else fixed

    def _term(self, layout: Layout) -> Term:
        groups, weights = [], []
        # Small groups first: if they are nested, the first sweep is then exact.
        for group, members in sorted(self._members(layout).items(), key=lambda g: len(g[1])):
            if weight := self._weight(group, members, layout):
                groups.append(members)
                weights.append(weight)
        return Groups(groups, weights, self.over == "outputs", layout.joint)

    def _noise_level(self, layout: Layout) -> float:
        members = self._members(layout)
        lanes = len(layout.inputs if self.over == "outputs" else layout.outputs)
        span = max(lanes, 1) if layout.joint and self.over == "inputs" else 1
        levels = [
            largest_norm(len(found) * span, len(members) * lanes // span)
            / (self._weight(group, found, layout) or math.sqrt(len(found)))
            for group, found in members.items()
        ]
        return sorted(levels)[len(levels) // 2] if levels else 1.0


def checked_groups(groups: Any) -> dict[Hashable, list[Hashable]]:
    """A copy of `{group: names}`. One that makes no sense is refused with the names at fault."""
    if not isinstance(groups, Mapping):
        raise ValueError(
            f"groups must be {{group: names}} or a function from name to group, not {groups!r}"
        )
    copied = {}
    for group, given in groups.items():
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise ValueError(f"group {group!r} must be a list of names, not {given!r}")
        if not (names := list(given)):
            raise ValueError(f"group {group!r} is empty")
        if odd := [name for name in names if not is_name(name)]:
            raise ValueError(f"group {group!r} holds {odd!r}, but names must be hashable")
        if repeated := [name for name, n in collections.Counter(names).items() if n > 1]:
            raise ValueError(f"group {group!r} lists {repeated!r} more than once")
        copied[group] = names
    return copied
