"""How gradient forms that began as copies of one are put together again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.standardizer import pooled_sums
from streamlearn.optim._batch import Array
from streamlearn.optim._merging import Parts, merged

if TYPE_CHECKING:
    from streamlearn.linear_model._sparse.gradient_form import GradientForm

# A copy, and the position in the original of each of its slots (or -1) and of each of its outputs.
Copy = tuple["GradientForm", NDArray[np.intp], NDArray[np.intp]]

STIFFNESS = 15  # of a classifier's loss, as `merged` takes it


class Summary(NamedTuple):
    """All that a gradient form holds besides its `parts` and its standardizer."""

    counts: Array  # the rows, their weight, FTRL's total weight, and its clock
    targets: Array  # the weight, mean and summed squared deviations of each
    length: float
    noise: float
    caution: float = 1.0
    slopes: float = 0.0
    gain: float = 1.0
    haste: float = 1.0


class Handover(NamedTuple):
    """What a covariance form leaves to the gradient form that takes over, in raw units."""

    n_rows: int
    shares: Array  # of the rows, in which each feature was not zero
    means: Array
    variances: Array
    target_means: Array
    target_variances: Array
    weights: Array
    intercepts: Array
    gradient: Array
    noise: float  # the mean square of the loss's slope in a row's score


def hand_over(old: Any, form: "GradientForm") -> None:
    """Have a new gradient form carry on from a covariance form of the same size."""
    handover: Handover = old.handover()
    rows, share = old.rows_seen, np.clip(handover.shares, 1e-9, 1)
    # From the moments of all the values to those of the non-zero ones.
    spread = np.maximum(handover.variances - handover.means**2 * (1 - share) / share, 0)
    sums = np.column_stack([rows * share, handover.means / share, rows * spread, 0 * share])
    targets = np.column_stack(
        [np.full(form.n_outputs, rows), handover.target_means, rows * handover.target_variances]
    )
    form.standardizer.assign(rows, sums)
    form.adopt_scales([(old, np.arange(form.n_outputs))])
    gain, variance = form.gauge(targets)
    noise = handover.noise * gain**2
    squares = rows * np.append(share, 1) * np.sqrt(noise / variance)
    held = np.vstack([rows * gain * handover.gradient, 0 * handover.intercepts])
    counts = np.array([rows, old.weight_seen, rows, handover.n_rows])
    form.adopt(
        Summary(counts, targets, share.sum(), noise, gain=gain),
        Parts(
            squares, np.ones_like(squares), np.vstack([handover.weights, handover.intercepts]), held
        ),
    )


def pool(form: "GradientForm", copies: Sequence[Copy]) -> None:
    """Have a form take in what its copies have learned."""
    base, summaries = form.summary(), [copy.summary() for copy, _, _ in copies]
    rows = np.array([summary.counts[0] for summary in summaries])
    if not rows.any():
        return
    summary = Summary(
        base.counts + sum(summary.counts - base.counts for summary in summaries),
        pooled_sums(
            base.targets, [(s.targets, c[2]) for s, c in zip(summaries, copies, strict=True)]
        ),
        *np.average([summary[2:] for summary in summaries], axis=0, weights=rows),
    )
    parts = form.parts()
    form.standardizer.merge([(copy.standardizer, slots) for copy, slots, _ in copies])
    # Intercepts are averaged at the data's centre, where the weights' errors matter least.
    centre = np.append(form.standardizer.moments()[0], 0)
    parts.weights[-1] += centre @ parts.weights
    placed = []
    for copy, slots, outputs in copies:
        positions, own = np.append(slots, form.width), copy.parts()
        own.weights[-1] += centre[positions] @ own.weights
        placed.append((own, positions, outputs))
    parts = merged(parts, placed, None if form.settings.regression else STIFFNESS)
    parts.weights[-1] -= centre @ parts.weights
    if form.binary and form.n_outputs == 2:  # a copy may have met only one of the classes
        for array in (parts.weights, parts.held):
            array -= array.mean(axis=1, keepdims=True)
    form.adopt_scales([(copy, outputs) for copy, _, outputs in copies])
    form.adopt(summary, parts)
