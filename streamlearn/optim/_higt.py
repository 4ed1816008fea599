"""Hierarchical group thresholding (Lee and Xing, 2012), with a zero test that is safe."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.optim._batch import Array, Report, descend, gradient_unit, step_cost
from streamlearn.optim._descent import Descent
from streamlearn.optim._wide import LeastSquares
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout
from streamlearn.penalties._operator import Operator

FIRST_BLOCKS = 8  # let in at once, for each group of outputs; later rounds may double the number
LEAST_INPUTS, LEAST_GROUPS = 200, 20


def pays(operator: Operator) -> bool:
    """Whether there are enough blocks to skip."""
    return operator.n_rows >= LEAST_INPUTS and operator.partition(0).max() >= LEAST_GROUPS


def higt(
    loss: LeastSquares,
    penalty: Penalty,
    layout: Layout,
    start: Array,
    curvatures: Array,
    tol: float,
    max_iter: int,
) -> tuple[Array, Report]:
    """Optimise only the blocks, input group by output group, that cannot be shown to be zero.

    The test takes a zero block's negative gradient through each term's own proximal step in turn:
    single weights, then columns, then rows. What the steps remove is a subgradient of the penalty
    at zero, so if nothing is left, zero is optimal. Blocks that fail join their outputs' working
    set, strongest first, where proximal steps zero columns, rows and entries. It ends when every
    block left out passes. Groups that overlap count as one.
    """
    operator = protocol.bind(penalty, layout)
    input_group, output_group = operator.partition(0), operator.partition(1)
    shape = input_group.max() + 1, output_group.max() + 1
    block_of = (input_group[:, None] * shape[1] + output_group).ravel()

    def block_sums(entries: Array) -> NDArray[Any]:
        return np.bincount(block_of, entries.ravel(), shape[0] * shape[1]).reshape(shape)

    weights, unit = start.copy(), gradient_unit(loss.cross, curvatures)
    working = block_sums(np.abs(weights)) > 0
    residuals = np.where(working.any(axis=0), np.inf, 0)
    iterations = np.zeros(shape[1], int)
    while True:
        left = -loss.gradient(weights)
        operator.screen(left)
        evidence = np.where(working, 0, block_sums(left**2 / curvatures[:, None]))
        unfinished = evidence.any(axis=0) | (residuals > tol * unit)
        if not (due := np.flatnonzero(unfinished & (iterations < max_iter))).size:
            break
        for h in due:
            strongest = np.argsort(-evidence[:, h])[: max(FIRST_BLOCKS, working[:, h].sum())]
            failed = np.count_nonzero(evidence[:, h])
            working[strongest[:failed], h] = True
            rows = np.flatnonzero(working[input_group, h])
            columns = np.flatnonzero(output_group == h)
            cells = np.ix_(rows, columns)
            part = protocol.bind(penalty, layout.narrowed(rows.tolist(), columns.tolist()))
            descent = Descent(part, weights[cells], curvatures[rows])
            # While other blocks wait, a rough answer is enough to rank them.
            tolerance = unit * (tol if failed <= len(strongest) else max(tol, 1e-3))
            steps = max_iter - iterations[h]
            descend(descent, loss.restricted(rows, columns), step_cost(part), tolerance, steps)
            weights[cells], residuals[h] = descent.weights + 0.0, descent.residual
            iterations[h] += descent.iterations
    objective = loss(weights)[0] + operator.value(weights)
    residual = float(max(residuals.max(), np.sqrt(evidence.max()))) / unit
    return weights, Report(objective, residual, int(iterations.max()), not unfinished.any(), "higt")
