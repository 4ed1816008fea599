import numpy as np

from streamlearn.linalg import rank_one_update


class RankOneUpdate:
    params = (16, 64, 256)
    param_names = ("n",)

    def setup(self, n: int) -> None:
        rng = np.random.default_rng(0)
        A, self.u = rng.normal(size=(n, n)), rng.normal(size=n)
        self.w, self.V = np.linalg.eigh(A + A.T)

    def time_update(self, n: int) -> None:
        rank_one_update(self.w, self.V, self.u)

    def peakmem_update(self, n: int) -> None:
        rank_one_update(self.w, self.V, self.u)

    def track_orthogonality_error(self, n: int) -> float:
        V = rank_one_update(self.w, self.V, self.u)[1]
        return float(np.abs(V.T @ V - np.eye(n)).max())
