"""The best joint assignment of discrete variables, by AD3."""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from streamlearn._core import params
from streamlearn._core.values import LARGEST
from streamlearn.inference._graphs.kernels import Problem
from streamlearn.inference._scores import Array, to_scores

MAX_TABLE_ENTRIES = 2**20

_Best = Callable[[list[Array]], tuple[Sequence[int], float]]


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """What `FactorGraph.solve` found.

    Attributes
    ----------
    states
        The state of each variable in the best assignment found. It breaks no constraint, and is
        None if no such assignment was found.
    value
        The score of `states`, or -inf.
    upper_bound
        No assignment scores more, whatever the status.
    marginals
        For each variable, the share of each state in the relaxation. They are those of `states`
        if the status is "integral", and None if it is "infeasible".
    status
        "integral": `states` is proved the best. "fractional": the relaxation is solved, and
        `states` is a rounding of it. "infeasible": no assignment is allowed. "unfinished": a
        limit on iterations or nodes was reached.
    iterations, nodes
        The work done: rounds of AD3, and nodes of the search.
    """

    states: list[int] | None
    value: float
    upper_bound: float
    marginals: list[Array] | None = dataclasses.field(repr=False)
    status: Literal["integral", "fractional", "infeasible", "unfinished"]
    iterations: int
    nodes: int


class FactorGraph:
    """Discrete variables, and factors that score or constrain them together.

    `solve` maximises the sum of all scores with AD3 [1]_, over the relaxation in which each factor
    holds a distribution and neighbours agree on their marginals. That is exact on a tree-shaped
    graph, and otherwise gives an upper bound, which branch and bound can close.

    A score of -inf forbids a state or a configuration. The logic factors take variables of two
    states, of which state 1 is true; for those listed in `negated`, state 0 is.

    References
    ----------
    .. [1] Martins, Figueiredo, Aguiar, Smith and Xing (2015). AD3: alternating directions dual
       decomposition for MAP inference in graphical models. JMLR 16.

    Examples
    --------
    >>> from streamlearn.inference import FactorGraph
    >>> graph = FactorGraph()
    >>> a, b, c = (graph.add_variable([0, gain]) for gain in (3, 2, 1.5))
    >>> graph.add_at_most([a, b, c], 2)
    >>> graph.add_factor([a, b], [[0, 0], [0, -1]])
    >>> solution = graph.solve()
    >>> solution.states, solution.value, solution.status
    ([1, 0, 1], 4.5, 'integral')
    """

    def __init__(self) -> None:
        self._scores: list[Array] = []
        self._sizes: list[int] = []
        self._tables: list[tuple[tuple[int, ...], Array]] = []
        self._ranges: list[tuple[tuple[int, ...], list[float], float, float]] = []
        self._oracles: list[tuple[tuple[int, ...], _Oracle]] = []

    def add_variable(self, scores: ArrayLike) -> int:
        """Add a variable with one score for each state, and return its number."""
        scores = to_scores("scores", scores)
        if scores.ndim != 1 or not scores.size:
            raise ValueError(f"a variable needs one score a state, not shape {scores.shape}")
        self._scores.append(scores)
        self._sizes.append(scores.size)
        return len(self._sizes) - 1

    def add_factor(self, variables: Iterable[int], scores: ArrayLike) -> None:
        """Score the variables' joint states with a table of one axis each, up to 2**20 entries."""
        variables = self._checked(variables)
        shape = tuple([self._sizes[v] for v in variables])
        if math.prod(shape) > MAX_TABLE_ENTRIES:
            raise ValueError(
                f"a table over these variables has {math.prod(shape)} entries, and the limit is "
                f"{MAX_TABLE_ENTRIES}: use the logic factors or add_custom_factor"
            )
        if not variables:
            raise ValueError("a table needs at least one variable")
        if np.shape(scores) != shape:
            raise ValueError(
                f"variables {list(variables)} need scores of shape {shape}, not {np.shape(scores)}"
            )
        self._tables.append((variables, to_scores("scores", scores).ravel()))

    def add_custom_factor(self, variables: Iterable[int], best: _Best) -> None:
        """Add a factor that is known only by its best configuration.

        `best(scores)` gets one array for each variable, with a finite score for each state. It
        returns `(states, own_score)` for the allowed configuration with the greatest sum of the
        factor's own score and those of its states. If none is allowed, `own_score` is -inf.
        """
        variables = self._checked(variables)
        if not callable(best):
            raise TypeError(f"best must be a function, not a {type(best).__name__}")
        self._oracles.append((variables, _Oracle(best, [self._sizes[v] for v in variables])))

    def add_exactly_one(self, variables: Iterable[int], negated: Iterable[int] = ()) -> None:
        """Require that exactly one of the variables is true."""
        self._add_range(variables, negated, 1, 1)

    def add_at_least_one(self, variables: Iterable[int], negated: Iterable[int] = ()) -> None:
        """Require that one or more are true. With `negated=[a]`, `[a, b]` says that a implies b."""
        self._add_range(variables, negated, 1, math.inf)

    def add_at_most(self, variables: Iterable[int], n: int, negated: Iterable[int] = ()) -> None:
        """Require that no more than `n` of the variables are true."""
        self._add_range(variables, negated, -math.inf, params.integer("n", n, 0))

    def add_budget(self, variables: Iterable[int], costs: Iterable[float], budget: float) -> None:
        """Require that the costs of the true variables sum to no more than `budget`."""
        costs = [params.real("each cost", cost, 0, LARGEST) for cost in costs]
        budget = params.real("budget", budget, 0, LARGEST)
        variables = self._binary(variables)
        if len(costs) != len(variables):
            raise ValueError(f"there are {len(variables)} variables but {len(costs)} costs")
        unit = budget or min(filter(None, costs), default=1)
        # All that matters of a cost beyond the budget is that it does not fit.
        shares = [min(cost / unit, 1e3) for cost in costs]
        self._ranges.append((variables, shares, -math.inf, budget / unit))

    def solve(
        self,
        exact: bool = False,
        *,
        max_iterations: int = 10_000,
        max_nodes: int | None = None,
        tolerance: float = 1e-7,
    ) -> Solution:
        """Find the best assignment. The graph is left as it is, and can be extended.

        Parameters
        ----------
        exact
            Whether to go on from a fractional relaxation by branch and bound. Otherwise it is
            rounded, and searched only as far as it takes to satisfy the constraints.
        max_iterations
            The most rounds of AD3 on the relaxation.
        max_nodes
            The most nodes of the search. The default falls with the size of the graph, from
            100,000 to 1,000.
        tolerance
            The root mean square disagreement between factors at which the relaxation is solved.
        """
        limits = (
            params.integer("max_iterations", max_iterations),
            0 if max_nodes is None else params.integer("max_nodes", max_nodes),
            params.real("tolerance", tolerance, above=True),
        )
        scores, sizes = np.concatenate([[], *self._scores]), np.array(self._sizes, np.intp)
        problem = Problem(scores, sizes)
        for table in self._tables:
            problem.add_table(*table)
        for constraint in self._ranges:
            problem.add_range(*constraint)
        for oracle in self._oracles:
            problem.add_oracle(*oracle)
        scale = _typical_difference([*self._scores, *(table for _, table in self._tables)])
        states, value, bound, shares, status, iterations, nodes = problem.solve(
            params.flag("exact", exact), scale, *limits
        )
        marginals = None
        if shares is not None:
            starts = np.cumsum(sizes) - sizes
            shares /= np.repeat(np.add.reduceat(shares, starts), sizes).clip(1e-300)
            marginals = [
                shares[i : i + n] for i, n in zip(starts.tolist(), self._sizes, strict=True)
            ]
        return Solution(states, value, bound, marginals, status, iterations, nodes)

    def _checked(self, variables: Iterable[int]) -> tuple[int, ...]:
        numbers = tuple(map(operator.index, variables))
        for v in numbers:
            if not 0 <= v < len(self._sizes):
                raise ValueError(f"there is no variable {v}: the graph has {len(self._sizes)}")
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"a factor takes each variable once, not {list(numbers)}")
        return numbers

    def _binary(self, variables: Iterable[int]) -> tuple[int, ...]:
        numbers = self._checked(variables)
        for v in numbers:
            if self._sizes[v] != 2:
                raise ValueError(
                    f"variable {v} has {self._sizes[v]} states, but a logic factor takes two"
                )
        return numbers

    def _add_range(
        self, variables: Iterable[int], negated: Iterable[int], low: float, high: float
    ) -> None:
        variables, flipped = self._binary(variables), set(self._checked(negated))
        if strays := flipped.difference(variables):
            raise ValueError(f"negated lists {sorted(strays)}, which are not among the variables")
        costs = [-1.0 if v in flipped else 1.0 for v in variables]
        self._ranges.append((variables, costs, low - len(flipped), high - len(flipped)))


def _typical_difference(groups: list[Array]) -> float:
    """The median gap between neighbouring scores, which a few huge penalties do not move."""
    scores = np.concatenate([[], *groups])
    with np.errstate(invalid="ignore"):
        gaps = np.abs(np.diff(scores))
    gaps[np.cumsum([len(group) for group in groups[:-1]], dtype=int) - 1] = 0
    gaps = gaps[np.isfinite(gaps) & (gaps > 1e-100)]
    if not gaps.size:
        return 1.0
    # Where penalties are most of the scores, the solution is still decided by the others.
    return float(min(np.median(gaps), 100 * np.quantile(gaps, 0.1, method="lower")))


@dataclasses.dataclass
class _Oracle:
    """Translates between a user's states and AD3's coordinates, and checks the user's answers."""

    best: _Best
    sizes: list[int]

    def __call__(self, coordinates: list[float]) -> tuple[list[bool], float]:
        scores, start = [], 0
        for size in self.sizes:
            stop = start + size - (size == 2)
            own = np.array([0.0] * (size == 2) + coordinates[start:stop])
            scores.append(own - own.max())
            start = stop
        answer: Any = self.best(scores)
        try:
            states, own_score = answer[0], float(answer[1])
            if own_score == -math.inf:
                return [False] * len(coordinates), own_score
            pairs = list(zip(map(operator.index, states), self.sizes, strict=True))
            if not abs(own_score) <= LARGEST or not all(0 <= k < size for k, size in pairs):
                raise ValueError
        except (TypeError, ValueError, LookupError):
            raise ValueError(
                "a custom factor must return (states, own_score), with one state for each of its "
                f"{len(self.sizes)} variables and a finite score, not {answer!r}"
            ) from None
        return [k == state for state, size in pairs for k in range(size == 2, size)], own_score
