"""What a log of feedback teaches: which gaps between a query and an item matter.

The lesson is worked out from the whole log, and always from the starting distance, so no error
builds up. Each distinct query counts once, however often it is replayed. And the lesson is only as
strong as different queries agree on it, so feedback that is noise changes nothing.
"""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from streamlearn._core.distinct import distinct_rows

Floats = NDArray[np.float64]

_ROUNDS, _WORD_ROUNDS = 3, 8
_POWER = 2.0  # of a step's ratio
_SHARPNESS = 4  # of the logistic loss, on the logarithm of a ratio of squared distances
_RIDGE = 0.3  # of the mean eigenvalue; one query's worth is added to that
_MOST_DIRECTIONS = 128
_TINY = 1e-150  # keeps a divisor from zero


class Verdict(NamedTuple):
    """The item suits the query if the weight is positive, and does not if it is negative."""

    query: Any
    item: Any
    weight: float


@dataclasses.dataclass(frozen=True)
class Lesson:
    """M = gain (I + directions' diag(weights - 1) directions), and each sparse slot's factor."""

    directions: Floats
    weights: Floats
    gain: float
    boosts: Floats

    def factors(self) -> tuple[Floats, Floats, Floats]:
        """V, T and P, for which p M^(1/2) = sqrt(gain) p + p V T and p M = gain p + p V P."""
        turns = self.gain**0.5 * (np.sqrt(self.weights) - 1)[:, None] * self.directions
        pulls = self.gain * (self.weights - 1)[:, None] * self.directions
        return np.ascontiguousarray(self.directions.T), turns, pulls

    def diagonal(self, dense_slots: NDArray[np.intp], n_slots: int) -> Floats:
        """What each slot's squared gap is multiplied by."""
        diagonal = np.ones(n_slots)
        diagonal[: len(self.boosts)] = self.boosts**2
        if len(self.weights):
            diagonal[dense_slots] = self.gain * (1 + (self.weights - 1) @ self.directions**2)
        return diagonal


NOTHING = Lesson(np.zeros((0, 0)), np.zeros(0), 1.0, np.zeros(0))


def lesson_of(log: list[Verdict], embed: Callable[[list[Any]], Any]) -> Lesson:
    """`embed` gives the dense and the sparse parts of rows under the starting distance."""
    tally = _Tally(log)
    if not tally.weights.any():
        return NOTHING
    dense, words = embed(tally.rows)
    lesson = _matrix(dense[tally.queries] - dense[tally.items], tally)
    return dataclasses.replace(lesson, boosts=_boosts(words, tally))


def numbered(log: list[Verdict]) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct rows, and the numbers of each verdict's two among them."""
    numbers: dict[Hashable, tuple[int, Any]] = {}
    rows = (row for verdict in log for row in verdict[:2])
    pairs = [numbers.setdefault(row.content, (len(numbers), row))[0] for row in rows]
    return [row for _, row in numbers.values()], np.array(pairs, np.int64).reshape(-1, 2)


def _with_contrast(pairs: NDArray[np.int64], weights: Floats) -> tuple[Any, Floats]:
    """Where few queries have an item that does not suit, some get another query's item as one."""
    queries, firsts = np.unique(pairs[weights > 0, 0], return_index=True)
    opposed, suited = np.unique(pairs[weights < 0, 0]), np.flatnonzero(weights > 0)[firsts]
    strangers = np.roll(pairs[suited, 1], len(suited) // 2)
    lone = np.flatnonzero(~np.isin(queries, opposed))[: max(len(queries) // 2 - len(opposed), 0)]
    added = np.c_[queries[lone], strangers[lone]]
    return np.r_[pairs, added], np.r_[weights, -weights[suited[lone]]]


class _Tally:
    """Each distinct verdict's query and item, as numbers among `rows`, and its signed weight.

    The items that suit a query share its greatest weight, and so do those that do not. Then the
    two kinds are brought to one total, since only their contrast says anything.
    """

    def __init__(self, log: list[Verdict]) -> None:
        (self.rows, pairs), given = numbered(log), np.array([verdict.weight for verdict in log])
        pairs, given = _with_contrast(pairs, given)
        signed = np.c_[pairs, given > 0]
        firsts, places = distinct_rows(signed)
        distinct = signed[firsts]
        self.queries, self.items, self.suits = distinct.T
        self.sides = 2 * self.queries + self.suits
        weights, greatest = np.bincount(places.ravel(), np.abs(given)), np.zeros(len(self.rows))
        np.maximum.at(greatest, pairs[:, 0], np.abs(given))
        self.shares = weights / np.bincount(self.sides, weights)[self.sides]
        self.weights = self._balanced(self.shares * greatest[self.queries])
        self.spans = np.split(np.arange(len(distinct)), np.flatnonzero(np.diff(self.queries)) + 1)

    def _balanced(self, sizes: Floats) -> Floats:
        totals = np.bincount(self.suits, sizes, minlength=2)
        return sizes * (2 * self.suits - 1) * totals.min() / (totals[self.suits] + _TINY)

    def by_query(self, weights: Floats, evidence: Any) -> Any:
        """The weighted sum of each query's rows of evidence."""
        return sparse.csr_array((weights, (self.queries, np.arange(len(weights))))) @ evidence

    def unmet(self, squares: Floats) -> Floats:
        """The weights, lessened for each query that these squared distances already rank well.

        A query with verdicts of one kind is held against the mean of the other kind.
        """
        logs, size = np.log(squares + 1e-12 * squares.mean() + _TINY), 2 * len(self.rows)
        means = np.bincount(self.sides, self.shares * logs, size)
        overall = [logs[self.suits == kind].mean() for kind in (0, 1)]
        is_known = np.bincount(self.sides, minlength=size) > 0
        far, near = np.where(is_known.reshape(-1, 2), means.reshape(-1, 2), overall).T
        slopes = np.minimum(2 * special.expit(_SHARPNESS * (near - far)), 1)
        return self._balanced(np.abs(self.weights) * slopes[self.queries])


def _matrix(gaps: Floats, tally: _Tally) -> Lesson:
    """M's strongest directions. The judged pairs keep their mean squared distance under it."""
    width, basis, steps = gaps.shape[1], None, [_diagonal_step, _full_step]
    if not gaps.any():
        return NOTHING
    if width > max(len(gaps), _MOST_DIRECTIONS):  # it is quicker to work within the gaps' span
        basis, triangle = np.linalg.qr(gaps.T)
        gaps, steps = triangle.T, [_full_step]
    root = _descend(gaps, steps, 1 + _RIDGE * tally.weights.clip(0).sum() / width, tally)
    if root is None:
        return NOTHING
    stretches, vectors = np.linalg.eigh(root @ root.T)
    stretches = stretches.clip(1e-12 * stretches.max())
    kept = np.argsort(-np.abs(np.log(stretches)), kind="stable")[:_MOST_DIRECTIONS]
    stretches, vectors, judged = stretches[kept], vectors[:, kept], _directions(gaps)
    before = np.abs(tally.weights) @ (judged**2).sum(axis=1)
    after = before + np.abs(tally.weights) @ (judged @ vectors) ** 2 @ (stretches - 1)
    directions = np.ascontiguousarray((vectors if basis is None else basis @ vectors).T)
    return Lesson(directions, stretches, before / after, NOTHING.boosts)


def _descend(gaps: Floats, steps: list[Any], ridge: float, tally: _Tally) -> Floats | None:
    """A root of M, or None if nothing is agreed. Each step sees the gaps as M now has them.

    The first round serves all queries, but is held back if the start ranks most of them well.
    Later rounds serve those that are still ranked badly. Such queries agree even in a log of noise,
    so a later step is trusted only as far as the first round, from its kind on, found agreement.
    """
    root, moved, agreements = np.eye(gaps.shape[1]), gaps, []
    need = np.abs(tally.unmet((gaps**2).sum(axis=1))).sum() / np.abs(tally.weights).sum()
    for number, step in enumerate(steps * _ROUNDS):
        is_first = number < len(steps)
        weights = tally.weights if is_first else tally.unmet((moved**2).sum(axis=1))
        agreement, logs, vectors = step(_directions(moved), weights, ridge, tally)
        agreements.append(agreement)
        trust = max(agreements[number % len(steps) : len(steps)]) ** 2
        if is_first:
            trust = min(2 * need, 1) ** 0.5
        if power := _POWER * agreement * trust:
            root = root @ (vectors * np.exp(power / 2 * logs) @ vectors.T)
            moved = gaps @ root
    return None if moved is gaps else root


def _directions(gaps: Floats) -> Floats:
    return gaps / (np.linalg.norm(gaps, axis=1, keepdims=True) + _TINY)


def _full_step(gaps: Floats, weights: Floats, ridge: float, tally: _Tally) -> tuple[Any, ...]:
    """The agreement, and the eigenpairs of log(F + ridge) - log(N + ridge).

    N is the scatter of the gaps to the items that suit their query, and F that to the others.
    """
    near, far = (
        (gaps[side].T * np.abs(weights[side])) @ gaps[side] for side in (weights > 0, weights < 0)
    )
    own = sum(weights[at] @ (gaps[at] @ gaps[at].T) ** 2 @ weights[at] for at in tally.spans)
    if not (agreement := _agreement(((far - near) ** 2).sum(), own)):
        return 0.0, None, None
    return agreement, *np.linalg.eigh(_log(far / ridge) - _log(near / ridge))


def _log(scatter: Floats) -> Floats:
    """log(I + scatter)"""
    values, vectors = np.linalg.eigh(scatter)
    return vectors * np.log1p(values.clip(0)) @ vectors.T


def _diagonal_step(gaps: Floats, weights: Floats, ridge: float, tally: _Tally) -> tuple[Any, ...]:
    """As `_full_step`, for the diagonals. With less to estimate, it sees noisy columns sooner."""
    agreement, logs = _ratios(gaps**2, -weights, ridge, tally)
    return agreement, logs, np.eye(len(logs))


def _boosts(words: Any, tally: _Tally) -> Floats:
    """Weigh each word by its shares of the cosine with suited items, over those with the others."""
    products = words[tally.queries].multiply(words[tally.items]).maximum(0).tocsr()
    if not products.nnz:
        return NOTHING.boosts
    squares, trust = np.ones(words.shape[1]), None
    for _ in range(_WORD_ROUNDS):
        lengths, dots = np.sqrt(words.power(2) @ squares) + _TINY, products @ squares
        cosines = dots / lengths[tally.queries] / lengths[tally.items]
        weights = tally.weights if trust is None else tally.unmet((1 - cosines).clip(0))
        shares = products.multiply(squares).multiply(1 / (dots[:, None] + _TINY)).tocsr()
        agreement, logs = _ratios(shares, weights, 1, tally)
        squares *= np.exp(agreement * (1 if trust is None else trust) * logs)
        trust = agreement**2 if trust is None else trust
    return np.sqrt(squares)


def _ratios(evidence: Any, weights: Floats, ridge: float, tally: _Tally) -> tuple[float, Floats]:
    """The agreement, and for each column the logarithm of its positive over its negative sum.

    A few columns can agree by chance, so a standard error of the agreement is taken off.
    """
    positive, negative = weights.clip(0) @ evidence, (-weights).clip(0) @ evidence
    squares = tally.by_query(weights, evidence) ** 2
    variance = 2 * max((squares.sum(axis=0) ** 2).sum() - (squares**2).sum(), 0)
    agreement = _agreement(((positive - negative) ** 2).sum(), squares.sum() + variance**0.5)
    return agreement, np.log((ridge + positive) / (ridge + negative))


def _agreement(total: float, own: Any) -> float:
    """From 0 to 1, given the squared length of the queries' summed evidence and that of each.

    Their difference is the sum of the products between two queries, whose mean is 0 for noise.
    """
    return (1 - own / total) ** 0.5 if total > own * (1 + 1e-9) else 0.0
