"""AD3 beside HiGHS, on the same relaxation of a 30 by 30 grid."""

import functools
from collections.abc import Iterator
from typing import Any

from scipy import optimize

from benchmarks import grids
from benchmarks.peers._measure import show, timed
from tests.inference.oracles import local_polytope

GRIDS = [("Potts", *case) for case in ((2, 0.5), (2, 1.0), (2, 2.0), (3, 1.0), (5, 1.0))]
GRIDS += [("Dense", *case) for case in ((3, 1.0), (5, 0.5), (5, 1.0), (5, 2.0))]


def rows() -> Iterator[list[Any]]:
    for tables, n_states, coupling in GRIDS:
        problem = getattr(grids, tables.lower())(30, n_states, coupling)
        graph, building = timed(grids.graph_of, *problem, repeats=3)
        solution, ours = timed(graph.solve, repeats=3)
        solve = functools.partial(optimize.linprog, **local_polytope(*problem))
        result, theirs = min(
            (timed(functools.partial(solve, method=m)) for m in ("highs-ds", "highs-ipm")),
            key=lambda run: run[1],
        )
        yield [
            *(tables, n_states, coupling, solution.iterations),
            abs(solution.upper_bound / result.fun + 1),
            *(1e3 * ours, 1e3 * theirs, theirs / ours, theirs / (ours + building)),
        ]


def main() -> None:
    header = ["Tables", "States", "Coupling", "Rounds", "Relative difference", "AD3 (ms)"]
    header += ["HiGHS (ms)", "Ratio", "Ratio with building"]
    show("AD3 on a 30 by 30 grid", header, rows())
