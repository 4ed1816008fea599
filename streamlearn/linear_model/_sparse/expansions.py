"""A smooth loss over many rows, as the sum of each row's quadratic approximation.

A row with score s, slope g and curvature h adds `h (score - z)² / 2`, where z = s - g / h. That is
weighted least squares, so moments hold it. An approximation goes stale as the weights move, most
of all for the rows of large curvature. Those are *held* as they came, and expanded anew at each
refresh. The others are *settled* into the moments for good.
"""

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn._core.standardizer import pooled_sums
from streamlearn.linear_model._sparse.covariances import is_rounding
from streamlearn.optim._batch import Array
from streamlearn.optim._losses import Logistic, Loss, Poisson, Softmax
from streamlearn.optim._moments import Moments
from streamlearn.optim._wide import Indices

# A held row's expansion follows its score half way. A whole step can swing for ever, since each
# class's curvature ignores the other classes.
DAMPING = 0.5
# In rows. It ends the climb of the scores while classes can be told apart without error.
LEAST_CURVATURE = 0.1
WEIGHT, MEAN, SQUARES = range(3)


class Rows(NamedTuple):
    """`points` are the scores at which they were expanded, or NaN. `numbers` count from zero."""

    X: Array
    Y: Array
    weights: Array
    points: Array
    numbers: Array

    def at(self, positions: Any) -> "Rows":
        return Rows(*(array[positions] for array in self))


def joined(blocks: Sequence[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclasses.dataclass
class Expansions:
    """No method changes it. Each returns a new one, which shares what has not changed.

    `inputs` and `targets` have the plain weight, mean and summed squared deviations of each one's
    known values. `offset` is what the settled rows' losses have over their quadratics.
    """

    held: Rows
    settled: list[Moments]
    inputs: Array
    targets: Array
    total: float = 0.0
    concentration: float = 1.0  # one over the effective number of rows
    offset: float = 0.0

    @classmethod
    def empty(cls) -> "Expansions":
        table = np.zeros((0, 0))
        held = Rows(table, table, np.zeros(0), table, np.zeros(0))
        return cls(held, [], np.zeros((0, 3)), np.zeros((0, 3)))

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of inputs, targets and columns."""
        return len(self.inputs), len(self.targets), len(self.settled)

    @property
    def means(self) -> Array:
        return self.inputs[:, MEAN]

    @property
    def deviations(self) -> Array:
        """Zero for an input that is constant up to rounding."""
        variances = _variances(self.inputs)
        return np.sqrt(variances * ~is_rounding(variances, self.means))

    @property
    def target_moments(self) -> tuple[Array, Array]:
        return self.targets[:, MEAN], _variances(self.targets)

    @property
    def holds_all(self) -> bool:
        return not any(moments.count for moments in self.settled)

    def widened(self, width: int, n_targets: int, n_columns: int) -> Self:
        """New inputs have been zero so far, and new targets missing."""
        X, Y, weights, points, numbers = self.held
        n, inputs = len(X), grown(self.inputs, width, 3)
        inputs[len(self.inputs) :, WEIGHT] = self.total
        Y, points = grown(Y, n, n_targets, fill=np.nan), grown(points, n, n_columns, fill=np.nan)
        settled = [moments.copy() for moments in self.settled]
        settled += [Moments(1, True) for _ in range(n_columns - len(settled))]
        for moments in settled:
            moments.reserve(width, 1)
        held = Rows(grown(X, n, width), Y, weights, points, numbers)
        targets = grown(self.targets, n_targets, 3)
        return dataclasses.replace(self, held=held, settled=settled, inputs=inputs, targets=targets)

    def shared_out(self, factors: Array) -> Self:
        """With its one column replaced by these multiples of it."""
        settled = [self.settled[0].copy() for _ in factors]
        for moments, factor in zip(settled, factors, strict=True):
            moments.scale_outputs(factor)
        held = self.held._replace(points=self.held.points * factors)
        return dataclasses.replace(self, held=held, settled=settled)

    def restarted(self, slots: Indices) -> Self:
        """With these inputs missing in every row."""
        X, inputs, settled = self.held.X.copy(), self.inputs.copy(), self._settled_copies()
        X[:, slots], inputs[slots] = np.nan, 0
        for moments in settled:
            moments.restart_all(slots)
        held = self.held._replace(X=X)
        return dataclasses.replace(self, held=held, settled=settled, inputs=inputs)

    def faded(self, kept: float) -> Self:
        """With the weight of every row multiplied by this."""
        settled, factors = self._settled_copies(), np.array([kept, 1, kept])
        for moments in settled:
            moments.fade(kept)
        return dataclasses.replace(
            self,
            held=self.held._replace(weights=kept * self.held.weights),
            settled=settled,
            inputs=self.inputs * factors,
            targets=self.targets * factors,
            total=kept * self.total,
            offset=kept * self.offset,
        )

    def holding(self, rows: Rows) -> Self:
        total = self.total + float(rows.weights.sum())
        older, shares = self.total / total, rows.weights / total
        return dataclasses.replace(
            self,
            held=joined([self.held, rows]),
            inputs=_summed(self.inputs, rows.X, rows.weights),
            targets=_summed(self.targets, rows.Y, rows.weights),
            total=total,
            concentration=older**2 * self.concentration + float(shares @ shares),
        )

    def filled(self) -> Array:
        """The held rows, with the mean for what is missing."""
        missing = np.isnan(self.held.X)
        return np.where(missing, self.means, self.held.X) if missing.any() else self.held.X

    def following(self, weights: Array, intercepts: Array, step: float = DAMPING) -> Self:
        """With the held rows' points moved towards their scores."""
        scores, points = self.filled() @ weights + intercepts, self.held.points
        points = np.where(np.isnan(points), scores, points + step * (scores - points))
        return dataclasses.replace(self, held=self.held._replace(points=points))

    def expanded(
        self, loss: Loss, positive: int | None, n_held: int, keeps_rows: bool
    ) -> tuple[Self, list[Moments], float]:
        """With at most `n_held` rows held; and each column's moments and the offset, of all rows.

        `positive` is the class whose log odds the one column is, if there is such a class.
        """
        X, (_, Y, w, points, _) = self.filled(), self.held
        targets = Y if positive is None else np.equal(Y, positive).astype(np.float64)
        values, slopes, curvatures = loss.expand(points, targets)
        curvatures = np.maximum(curvatures, self._least_curvatures(loss))
        steps = np.divide(slopes, curvatures, out=np.zeros_like(slopes), where=curvatures > 0)
        masses, offsets = curvatures * w[:, None], w * (values - (slopes * steps).sum(axis=1) / 2)

        def added(columns: Sequence[Moments], rows: Any, keeps_rows: bool) -> list[Moments]:
            inputs, targets, weights = X[rows], (points - steps)[rows], masses[rows]
            columns = [moments.copy() for moments in columns]
            for k, moments in enumerate(columns):
                if not keeps_rows:
                    moments.give_up_rows()
                moments.add_all(inputs, targets[:, k, None], weights[:, k])
            return columns

        result, staying = self, np.arange(len(X))
        if len(X) > n_held:
            order = np.argsort(masses.sum(axis=1), kind="stable")
            leaving, staying = order[: len(X) - n_held], np.sort(order[len(X) - n_held :])
            result = dataclasses.replace(
                self,
                held=self.held.at(staying),
                settled=added(self.settled, leaving, False),
                offset=self.offset + float(offsets[leaving].sum()),
            )
        whole = added(result.settled, staying, keeps_rows)
        return result, whole, result.offset + float(offsets[staying].sum())

    def _least_curvatures(self, loss: Loss) -> Any:
        least = LEAST_CURVATURE * self.concentration
        if isinstance(loss, Softmax):
            return least
        if isinstance(loss, Poisson):
            least *= self.targets[:, MEAN] + least * (self.targets[:, MEAN] == 0)
        return least * ~np.isnan(self.held.Y) if isinstance(loss, Logistic | Poisson) else 0

    def _settled_copies(self) -> list[Moments]:
        return [moments.copy() for moments in self.settled]

    def dump(self) -> dict[str, Any]:
        return {
            "held": {name: array.copy() for name, array in self.held._asdict().items()},
            "settled": {str(k): moments.dump() for k, moments in enumerate(self.settled)},
            "inputs": self.inputs.copy(),
            "targets": self.targets.copy(),
            "total": self.total,
            "concentration": self.concentration,
            "offset": self.offset,
        }

    @classmethod
    def load(cls, fields: Fields, width: int, n_targets: int, n_columns: int) -> "Expansions":
        rows = fields.section("held")
        weights = rows.array("weights", (None,), low=0)
        held = Rows(
            rows.array("X", (len(weights), width), missing=True),
            rows.array("Y", (len(weights), n_targets), missing=True),
            weights,
            rows.array("points", (len(weights), n_columns), missing=True),
            rows.array("numbers", (len(weights),), low=0),
        )
        settled = [Moments() for _ in range(n_columns)]
        for k, moments in enumerate(settled):
            moments.load(fields.section("settled").section(str(k)), width, 1)
        sums = fields.array("inputs", (width, 3)), fields.array("targets", (n_targets, 3))
        fields.require((np.vstack(sums)[:, [WEIGHT, SQUARES]] >= 0).all(), "inputs", "are negative")
        total, concentration = fields.real("total", 0), fields.real("concentration", 1e-30, 1.001)
        return cls(held, settled, *sums, total, concentration, fields.real("offset"))


class Share(NamedTuple):
    """A copy's expansions, and the position in the whole of its inputs, targets and columns."""

    expansions: Expansions
    inputs: Indices
    targets: Indices
    columns: Indices


def pooled(base: Expansions, shared: int, shares: Sequence[Share]) -> Expansions:
    """All that copies have added to `base`, which has the size of the whole and `shared` rows.

    A row that the base held counts once for each copy that has settled it since. That gives a few
    hundred rows too much weight, but taking it out could leave a negative curvature.
    """
    width, n_targets = len(base.inputs), len(base.targets)
    whole, blocks, inputs = copy.copy(base), [], []
    for own, slots, targets, _ in shares:
        X, Y, w, _, numbers = own.held
        rows = Rows(
            np.zeros((len(w), width)),
            np.full((len(w), n_targets), np.nan),
            np.where(numbers < shared, w / len(shares), w),
            np.full((len(w), len(base.settled)), np.nan),
            numbers,
        )
        rows.X[:, slots], rows.Y[:, targets] = X, Y
        blocks.append(rows)
        sums = np.tile([own.total, 0, 0], (width, 1))
        sums[slots] = own.inputs
        inputs.append((sums, np.arange(width)))
    everyone = [share.expansions for share in shares]
    whole.held, whole.inputs = joined(blocks), pooled_sums(base.inputs, inputs)
    whole.targets = pooled_sums(base.targets, [(s.expansions.targets, s.targets) for s in shares])
    whole.total += sum(own.total - base.total for own in everyone)
    whole.offset += sum(own.offset - base.offset for own in everyone)
    squares = sum(own.concentration * (own.total / whole.total) ** 2 for own in everyone)
    squares -= (len(shares) - 1) * base.concentration * (base.total / whole.total) ** 2
    whole.concentration = min(max(squares, 1e-30), 1)
    whole.settled, only = [], np.zeros(1, np.intp)
    for k, before in enumerate(base.settled):
        parts = [
            (own.settled[column], slots, only)
            for own, slots, _, columns in shares
            for column in np.flatnonzero(columns == k)
            if own.settled[column].count
        ]
        whole.settled.append(moments := Moments(1, not parts))
        moments.reserve(width, 1)
        if parts:
            moments.pool(before if before.count else None, parts)
    return whole


def _variances(sums: Array) -> Array:
    return sums[:, SQUARES] / np.where(sums[:, WEIGHT] > 0, sums[:, WEIGHT], 1)


def _summed(sums: Array, values: Array, weights: Array) -> Array:
    """The weight, mean and summed squared deviations of each column, after these further values."""
    known = ~np.isnan(values)
    # Measured from a value of its own, a constant column has no rounding error.
    first = np.nan_to_num(values[known.argmax(axis=0), np.arange(values.shape[1])])
    gaps, added = np.where(known, values - first, 0), weights @ known
    centre = weights @ gaps / np.where(added > 0, added, 1)
    total = sums[:, WEIGHT] + added
    share, shift = added / np.where(total > 0, total, 1), first - sums[:, MEAN] + centre
    squares = weights @ (known * (gaps - centre) ** 2) + sums[:, WEIGHT] * share * shift**2
    return np.column_stack([total, sums[:, MEAN] + share * shift, sums[:, SQUARES] + squares])
