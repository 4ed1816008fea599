"""Solvers that reach the optimum: accelerated proximal gradient and its smoothing variant."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamlearn._core import params
from streamlearn.optim._descent import Descent, Quadratic
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Names
from streamlearn.penalties._operator import Operator
from streamlearn.penalties._term import Stage

Array = NDArray[np.float64]
Loss = Callable[[Array], tuple[float, Array]]

# About this many multiplications pass between chances to hear Ctrl-C.
WORK_A_ROUND = 2e8
SMOOTHING_ERROR = 2e-5


class Report(NamedTuple):
    """How close a solver came.

    `residual` is the largest violation of the optimality conditions, as a share of the largest
    gradient at zero weights. For "spg" it is that of the smoothed problem.
    """

    objective: float
    residual: float
    iterations: int
    converged: bool
    method: str


def minimize(
    loss: Loss,
    penalty: Penalty,
    start: ArrayLike,
    *,
    method: str = "apg",
    inputs: Names | None = None,
    outputs: Names | None = None,
    tol: float = 1e-8,
    max_iter: int = 100_000,
) -> tuple[Array, Report]:
    """The weights that minimise a smooth convex loss plus a penalty, and how close they are.

    Parameters
    ----------
    loss
        A function from weights to the loss and its gradient. No step size is needed.
    penalty
        Any penalty whose strengths and structure are given.
    start
        The first weights: a vector, or an array of inputs by outputs.
    method
        "apg" is accelerated proximal gradient (Beck and Teboulle, 2009). "spg" is smoothing
        proximal gradient (Chen, Lin, Kim, Carbonell and Xing, 2012): it rounds off groups and
        edges, so its only exact zeros are those of `L1`.
    inputs, outputs
        The names by which the penalty knows the rows and columns: by default 0, 1, ...
    tol, max_iter
        It stops when the report's `residual` is within `tol`, or after `max_iter` steps.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn import optim, penalties
    >>> def loss(w):
    ...     gap = w - [3.0, 0.5]
    ...     return gap @ gap / 2, gap
    >>> weights, report = optim.minimize(loss, penalties.L1(1.0), np.zeros(2))
    >>> weights.round(6), report.converged
    (array([2., 0.]), True)
    """
    solver = SOLVERS[params.choice("method", method, SOLVERS)]
    tol, max_iter = params.real("tol", tol), params.integer("max_iter", max_iter)
    matrix, operator = protocol.prepare(penalty, start, inputs, outputs)
    shape = np.shape(start)

    def checked(weights: Array) -> tuple[float, Array]:
        value, gradient = loss(weights.reshape(shape))
        if np.shape(gradient) != shape or not np.isfinite(gradient).all():
            raise ValueError(f"the loss must return a finite gradient of shape {shape}")
        return value, np.asarray(gradient, np.float64).reshape(matrix.shape)

    weights, report = solver(checked, operator, matrix, np.ones(len(matrix)), tol, max_iter)
    return weights.reshape(shape), report


def pooled(curvatures: Array, labels: NDArray[np.intp]) -> Array:
    """Positive curvatures, equal among the rows that share a label."""
    if labels.max(initial=-1) == len(labels) - 1:  # they leave no gaps, so none is shared
        return np.where(curvatures > 0, curvatures, 1.0)
    largest = np.zeros(len(labels))
    np.maximum.at(largest, labels, curvatures)
    return np.where(largest > 0, largest, 1.0)[labels]


def gradient_unit(gradient: Array, curvatures: Array) -> float:
    """What a residual is measured against, from the gradient at zero."""
    return float((np.abs(gradient).max(axis=1) / np.sqrt(curvatures)).max()) or 1.0


def step_cost(operator: Operator) -> float:
    """Roughly, in multiplications, with the gradient of a `Quadratic`."""
    return operator.n_rows * operator.n_columns * (operator.n_rows + 200) + 200 * operator.n_duals


def descend(descent: Descent, loss: Loss, cost: float, tolerance: float, max_iter: int) -> bool:
    """Go on until the tolerance is met, and say whether it was."""
    done = False
    while not done and (left := max_iter - descent.iterations) > 0:
        if isinstance(loss, Quadratic):
            done = descent.run(loss, min(left, math.ceil(WORK_A_ROUND / cost)), tolerance)
        else:
            done = descent.feed(loss(descent.point)[1], tolerance)
    return done


def apg(
    loss: Loss, operator: Operator, start: Array, curvatures: Array, tol: float, max_iter: int
) -> tuple[Array, Report]:
    """`curvatures` is the Hessian's diagonal by row, up to a factor, after `pooled`."""
    gradient = loss(np.zeros_like(start))[1]
    unit = gradient_unit(gradient, curvatures)
    descent = Descent(operator, start, curvatures, _first_lipschitz(loss, gradient, curvatures))
    done = descend(descent, loss, step_cost(operator), tol * unit, max_iter)
    weights = descent.weights + 0.0
    objective = loss(weights)[0] + operator.value(weights[: operator.n_rows])
    return weights, Report(objective, descent.residual / unit, descent.iterations, done, "apg")


def _first_lipschitz(loss: Loss, gradient: Array, curvatures: Array) -> float:
    """From a short step away from zero. `Descent` soon raises an estimate that is too low."""
    if isinstance(loss, Quadratic) or not gradient.any():
        return 1.0
    root = np.sqrt(curvatures)[:, None]
    move = -1e-3 * gradient / root / np.linalg.norm(gradient / root)
    return 1e3 * float(np.linalg.norm((loss(move / root)[1] - gradient) / root)) or 1.0


def spg(
    loss: Loss, operator: Operator, start: Array, curvatures: Array, tol: float, max_iter: int
) -> tuple[Array, Report]:
    """Norms and edges are rounded off over a width that falls until it costs next to nothing."""
    terms = [term for term in operator.terms if term.homogeneous and term.stage != Stage.ENTRY]
    rounded = Operator(terms, *start.shape)
    rest = Operator([term for term in operator.terms if term not in terms], *start.shape)
    gradient = loss(np.zeros_like(start))[1]
    unit = gradient_unit(gradient, curvatures)
    lipschitz = _first_lipschitz(loss, gradient, curvatures)
    weights, iterations, width = start, 0, 1 / lipschitz

    def smoothed(w: Array) -> tuple[float, Array]:
        return math.nan, loss(w)[1] + rounded.smoothed_gradient(w, width / curvatures)

    while True:
        bound = lipschitz + sum(term.overlap for term in terms) / width
        descent = Descent(rest, weights, curvatures, bound)
        done = descend(descent, smoothed, 1, max(tol, 1e-6) * unit, max_iter - iterations)
        weights, iterations = descent.weights + 0.0, iterations + descent.iterations
        objective = loss(weights)[0] + operator.value(weights)
        # The smoothed gradient is a feasible dual point, so this bounds what smoothing costs.
        slopes = rounded.smoothed_gradient(weights, width / curvatures)
        gap = rounded.value(weights) - np.vdot(slopes, weights)
        if not done or gap <= SMOOTHING_ERROR * abs(objective):
            return weights, Report(objective, descent.residual / unit, iterations, done, "spg")
        width /= 5


SOLVERS = {"apg": apg, "spg": spg}
