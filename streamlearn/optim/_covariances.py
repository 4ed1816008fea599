"""Reading covariances together with rows that are not in them, and rearranging and pooling them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamlearn.optim._batch import Array
from streamlearn.optim._descent import Quadratic
from streamlearn.optim._moments import Covariances, Gram
from streamlearn.optim._wide import WIDE, Indices, LeastSquares, Rescaled, WideQuadratic

# With more columns than this, a solver's matrix products repay writing the covariances out.
FEW_COLUMNS = 4


class Rows(NamedTuple):
    """Rows of least squares, with a target and a weight for each column."""

    X: Array
    targets: Array
    weights: Array


class Summary(NamedTuple):
    """Moments by column, but for `grams`: each cohort's matrix, written out or as a `Gram`."""

    grams: Sequence[Any]
    cohort_of: Indices
    totals: Array
    mean_x: Array
    mean_y: Array
    cross: Array
    variances: Array

    def loss(self, gains: Array, sizes: Array) -> LeastSquares:
        """For the inputs times their gains, and each column's loss times its size.

        The columns of a cohort have one size. This uses up the matrices.
        """
        cross, variances = (self.cross * gains).T * sizes, self.variances * sizes
        scales = np.empty((len(self.grams), len(gains)))
        scales[self.cohort_of] = np.sqrt(sizes)[:, None] * gains
        if not isinstance(self.grams, np.ndarray):
            grams = [Rescaled(*pair) for pair in zip(self.grams, scales, strict=True)]
            return WideQuadratic(grams, self.cohort_of, cross, variances)
        matrices = self.grams
        matrices *= scales[:, :, None]
        matrices *= scales[:, None, :]
        return Quadratic(list(matrices), self.cohort_of, cross, variances)


def summary(settled: Covariances, rows: Rows | None = None, implicit: bool = False) -> Summary:
    """The moments of the settled rows and these together. Wide matrices are left where they lie."""
    awkward = not settled.has_matrices or settled.n_columns <= FEW_COLUMNS
    if implicit or (settled.n_inputs > WIDE and awkward):
        return _implicit_summary(settled, rows)
    if rows is not None or not settled.has_matrices:
        settled = settled.copy()
        settled.make_matrices()
    if rows is not None:
        settled.add_rows(*rows, np.arange(len(rows.X)))
    return _by_column(settled, settled.matrices())


def _by_column(moments: Covariances, grams: Any) -> Summary:
    k, n = moments.n_columns, moments.n_inputs
    cohort_of = np.asarray(moments.cohort_of)[:k]
    return Summary(
        grams,
        cohort_of,
        np.asarray(moments.totals)[cohort_of],
        np.asarray(moments.mean_x)[cohort_of, :n],
        np.array(moments.mean_y)[:k],
        np.array(moments.cross)[:k, :n],
        np.array(moments.variances)[:k],
    )


def _implicit_summary(settled: Covariances, rows: Rows | None) -> Summary:
    old, n = _by_column(settled, ()), settled.n_inputs
    squares = np.asarray(settled.square)[:, :n, :n]
    triangles = list(squares) if settled.has_matrices else [None] * settled.n_cohorts
    if rows is None:
        return old._replace(grams=[Gram(t, 1, np.zeros((0, n)), np.zeros(0)) for t in triangles])
    # The settled rows count as one more row, at their means. All is measured from the first.
    totals = old.totals + rows.weights.sum(axis=0)
    shares = np.vstack([rows.weights, old.totals]) / np.where(totals > 0, totals, 1)
    kept, gaps, old_gaps = shares[-1], rows.X - rows.X[0], old.mean_x - rows.X[0]
    shifts = shares[:-1].T @ gaps + kept[:, None] * old_gaps
    targets = np.vstack([np.where(rows.weights > 0, rows.targets, 0), old.mean_y])
    mean_y = (shares * targets).sum(axis=0)
    pulls = shares * (targets - mean_y)
    cross = pulls[:-1].T @ gaps + pulls[-1, :, None] * old_gaps + kept[:, None] * old.cross
    variances = (pulls * (targets - mean_y)).sum(axis=0) + kept * old.variances
    grams = []
    for triangle, k in zip(triangles, np.unique(old.cohort_of, return_index=True)[1], strict=True):
        centred = np.vstack([gaps, old_gaps[k]])
        centred -= shifts[k]
        grams.append(Gram(triangle, kept[k], centred, shares[:, k].copy()))
    return Summary(grams, old.cohort_of, totals, rows.X[0] + shifts, mean_y, cross, variances)


def rearranged(
    old: Covariances,
    cohort_of: Indices,
    sources: Indices,
    factors: Array | float = 1.0,
    inputs: tuple[Indices, int] | None = None,
) -> Covariances:
    """A copy whose column k is `factors[k]` times the old column `sources[k]`, or is empty for -1.

    `inputs` has the new position of each old input, and the new number of them.
    """
    positions, n = inputs or (np.arange(old.n_inputs), old.n_inputs)
    new = Covariances(n, cohort_of.tolist(), old.has_matrices)
    columns = np.flatnonzero(sources >= 0)
    known, origins = _by_column(old, old.matrices()), sources[columns]
    factors, positions = np.broadcast_to(factors, len(sources))[columns], positions[: old.n_inputs]
    np.asarray(new.totals)[cohort_of[columns]] = known.totals[origins]
    np.asarray(new.mean_x)[np.ix_(cohort_of[columns], positions)] = known.mean_x[origins]
    np.asarray(new.mean_y)[columns] = factors * known.mean_y[origins]
    np.asarray(new.cross)[np.ix_(columns, positions)] = factors[:, None] * known.cross[origins]
    np.asarray(new.variances)[columns] = factors**2 * known.variances[origins]
    pairs = set(zip(cohort_of[columns], known.cohort_of[origins], strict=True))
    for cohort, origin in pairs if old.has_matrices else ():
        np.asarray(new.square)[cohort][np.ix_(positions, positions)] = known.grams[origin]
    return new


def pooled(terms: Sequence[tuple[float, Covariances]]) -> Covariances:
    """The moments of so many times each one's rows, which may be negative. Their layouts agree."""
    first = terms[0][1]
    n, cohort_of = first.n_inputs, np.asarray(first.cohort_of)[: first.n_columns]
    terms = [term for term in terms if term[1].has_matrices]
    whole = Covariances(n, cohort_of.tolist(), bool(terms))
    if not terms:
        return whole
    parts = [_by_column(moments, ()) for _, moments in terms]
    weights = np.array([times * part.totals for (times, _), part in zip(terms, parts, strict=True)])
    totals = np.maximum(weights.sum(axis=0), 0)
    shares = weights / np.where(totals > 0, totals, np.inf)
    means = np.array([np.column_stack([part.mean_x, part.mean_y]) for part in parts])
    heaviest = means[shares.argmax(axis=0), np.arange(len(cohort_of))]
    centres = heaviest + (shares[:, :, None] * (means - heaviest)).sum(axis=0)
    leaders = np.unique(cohort_of, return_index=True)[1]
    square, cross = np.asarray(whole.square)[:, :n, :n], np.asarray(whole.cross)[:, :n]
    variances = np.asarray(whole.variances)
    for share, gaps, part, (_, moments) in zip(shares, means - centres, parts, terms, strict=True):
        dx, dy = gaps[:, :n], gaps[:, n]
        spread = moments.matrices() + dx[leaders, :, None] * dx[leaders, None, :]
        square += share[leaders, None, None] * spread
        cross += share[:, None] * (part.cross + dy[:, None] * dx)
        variances += share * (part.variances + dy * dy)
    square[:, range(n), range(n)] = np.maximum(square.diagonal(0, 1, 2), 0)
    np.maximum(variances, 0, out=variances)
    np.asarray(whole.totals)[:] = totals[leaders]
    np.asarray(whole.mean_x)[:, :n] = centres[leaders, :n]
    np.asarray(whole.mean_y)[:] = centres[:, n]
    return whole
