"""How the states of a model's copies are put together again."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamlearn._core.index import NameIndex
from streamlearn.linear_model._solvers import capacity
from streamlearn.linear_model._solvers.interface import Copy


def additions(state: Any, others: Sequence[Any]) -> tuple[list[Hashable], list[Hashable], int]:
    """The features, the outputs and the number of rows that the copies have added."""

    def new_names(index: NameIndex, theirs: list[NameIndex]) -> list[Hashable]:
        names = dict.fromkeys(name for other in theirs for name in other.names())
        return [name for name in names if index.find(name) < 0]

    return (
        new_names(state.features, [other.features for other in others]),
        new_names(state.outputs, [other.outputs for other in others]),
        sum(other.n_rows - state.n_rows for other in others),
    )


def stay_quadratic(
    state: Any, others: Sequence[Any], features: list[Hashable], outputs: list[Hashable]
) -> bool:
    """Whether all are, and their matrices or their held rows will have room together."""
    if not all(own.is_quadratic for own in (state, *others)):
        return False
    base, solvers = state.solver, [other.solver for other in others]
    width = state.features.width + len(features)
    n_matrices = base.n_matrices(state.outputs.width + len(outputs))
    n_matrices = max(n_matrices, *[solver.settled.n_cohorts for solver in solvers])
    if all(map(capacity.room_for_rows, solvers)):
        n_rows = sum(solver.n_rows - base.n_rows for solver in solvers)
        return capacity.fits(base, width, n_matrices, n_rows)
    return width <= capacity.widest_matrices(base, n_matrices)


def _placed(state: Any, other: Any) -> tuple[Any, Any]:
    return other.features.slots_in(state.features), other.outputs.slots_in(state.outputs)


def merged_solver(state: Any, others: Sequence[Any]) -> Any:
    """The state's indexes have all the names."""
    for axis, name in enumerate(("of_inputs", "of_outputs")):
        if (kept := getattr(state, name)) is not None:
            kept.merge([(getattr(other, name), _placed(state, other)[axis]) for other in others])
    state.renew_correlations()
    copies = [Copy(other.solver, *_placed(state, other)) for other in others]
    return state.solver.merged(copies, state.outputs.width)


def merge_parts(state: Any, others: Sequence[Any]) -> None:
    """Fill the parts that rest on the scores. Most come from the copy that has learned most."""
    state.forget_far_effects()
    largest = max(others, key=lambda other: other.n_rows)
    slots, outputs = _placed(state, largest)
    state.order.n_reversals = max(other.order.n_reversals for other in others)
    _take_far_effects(state, largest, slots, outputs)
    if state.guard is not None:
        state.guard.merge([(other.guard, _placed(state, other)[1]) for other in others])
        state.intervals.pool([(other.intervals, *_placed(state, other)) for other in others])
        state.category_means.take(largest.category_means, outputs)


def _take_far_effects(state: Any, other: Any, slots: Any, outputs: Any) -> None:
    ours, theirs, solver = state.far, other.far, other.solver
    if solver.binary != state.solver.binary or not (n := theirs.n_effects):
        return
    ours.grow("effects", n)
    ours.n_effects = ours.n_made = n
    ours.typical_loss = theirs.typical_loss
    fits, effects = np.array(theirs.fits)[:n, : theirs.n_columns], np.asarray(ours.effects)[:n]
    if solver.binary and outputs[solver.positive] != state.solver.positive:
        fits[..., [2, 4]] *= -1  # the mean term, and its products with the values
    np.asarray(ours.fits)[:n, [0] if solver.binary else outputs] = fits
    effects[:] = theirs.effects[:n]
    owners, sides = np.divmod(effects[:, 1].astype(np.intp), 2)
    effects[:, 1] = 2 * np.maximum(slots[owners], 0) + sides
    np.asarray(ours.effect_of)[slots[slots >= 0]] = np.asarray(theirs.effect_of)[: len(slots)][
        slots >= 0
    ]
