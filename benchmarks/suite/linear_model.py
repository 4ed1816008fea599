from typing import Any

import numpy as np

from benchmarks import sparse_data, stalls
from streamlearn import linear_model
from streamlearn.penalties import L1, GroupLasso, MultiTask


def _problem(name: str) -> tuple[Any, Any, Any]:
    if name.startswith("SparseRegressor"):
        return linear_model.SparseRegressor(solver=name[16:]), *sparse_data.mixed_units(0, 5000)[:2]
    if name == "SparseMultiTargetRegressor":
        return linear_model.SparseMultiTargetRegressor(MultiTask()), *sparse_data.shared_rows(
            0, 3000
        )
    if name == "SparseMultiLabelClassifier":
        X, Y = sparse_data.shared_rows(0, 3000)
        return linear_model.SparseMultiLabelClassifier(), X, Y > 0
    if name == "AdditiveRegressor":
        return linear_model.AdditiveRegressor(), *sparse_data.curved(0, 3000)[:2]
    X, y, taxonomy = sparse_data.many_classes(200, 5000)
    if name == "SparseClassifier":
        return linear_model.SparseClassifier(), X, y
    return linear_model.OutputCodeClassifier(taxonomy=taxonomy, seed=0), X, y


class Learners:
    params = (
        "SparseRegressor covariance",
        "SparseRegressor ftrl",
        "SparseMultiTargetRegressor",
        "SparseClassifier",
        "SparseMultiLabelClassifier",
        "AdditiveRegressor",
        "OutputCodeClassifier",
    )
    param_names = ("learner",)

    def setup(self, name: str) -> None:
        self.model, self.X, self.y = _problem(name)
        head = self.X[:1000]
        dense = head if isinstance(head, np.ndarray) else head.toarray()
        self.rows = [{int(j): float(row[j]) for j in np.flatnonzero(row)} for row in dense]
        self.targets = [
            dict(enumerate(y)) if isinstance(y, list) else y for y in self.y[:1000].tolist()
        ]

    def _learned(self) -> Any:
        model = self.model.clone()
        model.learn_many(self.X[1000:], self.y[1000:])
        return model

    def time_predict_and_learn(self, name: str) -> None:
        model = self.model.clone()
        for x, y in zip(self.rows, self.targets, strict=True):
            model.predict_one(x)
            model.learn_one(x, y)

    def time_learn_many(self, name: str) -> None:
        self._learned()

    def peakmem_learn_many(self, name: str) -> None:
        self._learned()

    def track_error(self, name: str) -> float:
        predicted, y = self._learned().predict_many(self.X[:1000]), self.y[:1000]
        return float(np.mean((predicted - y) ** 2 if "Regressor" in name else predicted != y))


class Solvers:
    params = ("apg", "spg", "higt")
    param_names = ("method",)

    def setup(self, method: str) -> None:
        penalty = L1(0.05) + GroupLasso(0.03, lambda j: j // 10)
        penalty += GroupLasso(0.03, lambda k: k // 10, over="outputs")
        self.model = linear_model.SparseMultiTargetRegressor(penalty)
        self.model.learn_many(*sparse_data.active_blocks(300, 20, 400))

    def time_solve(self, method: str) -> None:
        self.track_objective(method)

    def track_objective(self, method: str) -> float:
        return self.model.clone(include_attributes=True).solve(method).objective


class Stalls:
    params = tuple(stalls.STALLING)
    param_names = ("case",)
    timeout = 600

    def track_tail(self, name: str) -> float:
        return 1e3 * float(np.quantile(stalls.step_times(name), 0.999))

    track_tail.unit = "ms"  # type: ignore[attr-defined]
