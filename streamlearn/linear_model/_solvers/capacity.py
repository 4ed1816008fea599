"""How many features the quadratic solver can take, and how many rows it holds."""

import math
from typing import TYPE_CHECKING

from streamlearn.optim._wide import WIDE

if TYPE_CHECKING:
    from streamlearn.linear_model._solvers.quadratic import QuadraticSolver

# The features of the squared loss: by default, and when this solver is asked for. All the matrices
# together, or the rows held in their place, may be ROOM times as large as one such.
AUTO_FEATURES, FORCED_FEATURES, ROOM = 2048, 5000, 4
# By default another loss's matrices together may be as large as one of this side, where a row costs
# about 30 microseconds. Each counts as SIDE_COST inputs wider, for the work that it needs besides.
AUTO_SIDE, SIDE_COST, AUTO_ROOM = 600, 32, 1 << 21
MOST_SPLINES = 10_000  # of all features together, whose matrix then takes 800 MB
# FTRL is the better use of wide rows that have a smaller share of non-zeros than this: if their
# optimum was promised, and otherwise. A promise is also kept for any table that is small.
SPARSEST_PROMISED, SPARSEST_HELD = 0.05, 0.4
MOST_WIDE_COLUMNS = 8  # of such rows; a fit for 60 classes would hold up its row for 50 ms

HELD = 512  # rows of a loss whose curvature varies; twice as many gain under 1% of log loss
FEWEST_FIRST, MOST_FIRST = 16, 256  # rows that are held before any is settled: one an input
SETTLING_WORK = 1 << 26  # multiplications; a block of rows that would take more is smaller
# Likewise for one fit to the rows of a sorted table. A row's loss costs as much as LOSS_WORK more.
SORTED_WORK, LOSS_WORK, MOST_SORTED = 1 << 28, 2000, 8192


def widest_matrices(solver: "QuadraticSolver", n_matrices: int) -> int:
    """How many features this many matrices may have."""
    forced = solver.settings.solver == "covariance"
    if solver.n_splines:
        return max(MOST_SPLINES // solver.n_splines, solver.width)
    if solver.is_exact:
        most = FORCED_FEATURES if forced else AUTO_FEATURES
        return int(most * math.sqrt(ROOM / max(n_matrices, ROOM)))
    root = math.sqrt(max(n_matrices, 1))
    return int(FORCED_FEATURES / root) if forced else int(AUTO_SIDE / root) - SIDE_COST


def room_for_rows(solver: "QuadraticSolver") -> int:
    """How many values may be held in place of the matrices: none, once a row has been settled."""
    forced = solver.settings.solver == "covariance"
    if solver.settled.has_matrices or solver.n_splines:
        return 0
    if solver.is_exact:
        return ROOM * (FORCED_FEATURES if forced else AUTO_FEATURES) ** 2
    return FORCED_FEATURES**2 if forced else AUTO_ROOM


def fits(solver: "QuadraticSolver", width: int, n_matrices: int, n_rows: int = 1) -> bool:
    """Whether it can grow to this size, and then take so many more rows."""
    if width > solver.settings.max_features:
        return False
    if width <= widest_matrices(solver, n_matrices):
        return True
    size, room = (solver.n_rows + n_rows) * width, room_for_rows(solver)
    if solver.settings.solver == "covariance":
        return size * n_matrices <= room
    dense = solver.n_entries >= SPARSEST_HELD * solver.n_rows * width
    dense = dense and (solver.is_exact or n_matrices <= MOST_WIDE_COLUMNS)
    if solver.settings.promises_optimum:
        filled = solver.n_entries + width * n_rows
        dense = filled >= SPARSEST_PROMISED * size or size * n_matrices <= room / 16
    return dense and size * n_matrices <= room and solver.n_rows + n_rows < width


def widest(solver: "QuadraticSolver", n_matrices: int, n_rows: int, least_width: int) -> int:
    """How wide it may grow during so many rows, the first of which brings it to this width."""
    most = widest_matrices(solver, n_matrices)
    if n_rows == 1 or least_width > most or solver.n_rows + n_rows <= _n_first(least_width):
        size = (solver.n_rows + n_rows) * max(n_matrices, 1)
        most = max(most, room_for_rows(solver) // size)
    return min(most, solver.settings.max_features)


def _n_first(width: int) -> int:
    return min(max(width, FEWEST_FIRST), MOST_FIRST)


def n_held(solver: "QuadraticSolver") -> int:
    """How many of the held rows stay so."""
    first = _n_first(solver.width)
    if solver.n_splines:  # which need rows to place their knots, but are slow to settle if many
        first = MOST_FIRST if solver.n_inputs <= WIDE else 2 * FEWEST_FIRST
    if solver.checks_each_row or (solver.n_rows <= first and not solver.settled.has_matrices):
        return solver.held.count
    if solver.held.count < 2 * HELD and solver.rows_since_forgetting() < MOST_FIRST:
        return solver.held.count  # until the new mean, which fills its past, is known
    return 0 if solver.is_exact else min(HELD, int(4 / max(1 - solver.forgetting, 1e-9)))


def n_sampled(solver: "QuadraticSolver") -> int:
    """How many rows stand for all those of a sorted table."""
    work = (solver.n_inputs**2 + LOSS_WORK) * max(solver.n_columns, 1)
    return min(max(SORTED_WORK // work, 2 * HELD), MOST_SORTED)


def block(solver: "QuadraticSolver") -> int:
    """How many rows are settled at a time."""
    work = (solver.n_inputs + 1) ** 2 * max(solver.settled.n_cohorts, 1)
    return min(max(SETTLING_WORK // work, 16), 2 * HELD if solver.is_exact else HELD)
