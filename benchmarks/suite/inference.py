import numpy as np

from benchmarks import grids
from streamlearn import inference


class Grid:
    params = (2, 3)
    param_names = ("states",)

    def setup(self, states: int) -> None:
        self.graph = grids.graph_of(*grids.potts(30, states, 1.0))

    def time_solve(self, states: int) -> None:
        self.graph.solve()

    def peakmem_solve(self, states: int) -> None:
        self.graph.solve()

    def track_gap(self, states: int) -> float:
        solution = self.graph.solve()
        return 1 - solution.value / solution.upper_bound


class ChainsAndTrees:
    def setup(self) -> None:
        rng = np.random.default_rng(0)
        self.chain = rng.normal(size=(10_000, 24)), rng.normal(size=(24, 24))
        self.arcs = rng.normal(size=(101, 101))

    def time_viterbi(self) -> None:
        inference.viterbi(*self.chain)

    def time_forward_backward(self) -> None:
        inference.forward_backward(*self.chain)

    def time_spanning_tree(self) -> None:
        inference.spanning_tree(self.arcs)

    def time_tree_marginals(self) -> None:
        inference.tree_marginals(self.arcs)
