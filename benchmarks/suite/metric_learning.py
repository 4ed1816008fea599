from typing import Any

import numpy as np

from streamlearn import metric_learning as ml

METRICS = {
    "MDML": ml.MDML,
    "published": lambda: ml.MDML.published("logistic", "von_neumann", 0.1, 0.001),
    "ITML": ml.ITML,
    "POLA": ml.POLA,
    "LMNN": ml.LMNN,
    "KernelMDML": ml.KernelMDML,
}


def _stream(n_features: int) -> tuple[list[dict[int, float]], Any]:
    X = np.random.default_rng(0).normal(size=(1500, n_features))
    return [dict(enumerate(x)) for x in X.tolist()], X[:, 0] + X[:, 1] * X[:, 2]


class _TestThenTrain:
    """Subclasses set `model`, `rows` and `targets`."""

    model: Any
    rows: list[dict[int, float]]
    targets: list[Any]

    def _predictions(self) -> Any:
        model, predictions = self.model.clone(), []
        for x, y in zip(self.rows, self.targets, strict=True):
            predictions.append(model.predict_one(x) or 0)
            model.learn_one(x, y)
        return np.array(predictions, float)

    def time_predict_and_learn(self, case: Any) -> None:
        self._predictions()

    def peakmem_predict_and_learn(self, case: Any) -> None:
        self._predictions()

    def track_error(self, case: Any) -> float:
        return float(np.abs(self._predictions() - self.targets).mean())


class Classifier(_TestThenTrain):
    params = tuple(METRICS)
    param_names = ("metric",)

    def setup(self, metric: str) -> None:
        self.model = ml.KNNClassifier(metric=METRICS[metric]())
        self.rows, values = _stream(20)
        self.targets = (values > 0).tolist()


class Regressor(_TestThenTrain):
    params = (20, 500)
    param_names = ("features",)

    def setup(self, features: int) -> None:
        self.model = ml.KNNRegressor()
        self.rows, values = _stream(features)
        self.targets = values.tolist()


def _learner(name: str) -> Any:
    if not hasattr(ml, name):
        raise NotImplementedError("asv skips a learner that this version does not have")
    return getattr(ml, name)


class Adaptive(_TestThenTrain):
    params = ("Classifier", "Regressor")
    param_names = ("task",)

    def setup(self, task: str) -> None:
        self.model = _learner(f"AdaptiveKNN{task}")()
        self.rows, values = _stream(20)
        self.targets = (values > 0 if task == "Classifier" else values).tolist()


class LargeStore:
    def setup(self) -> None:
        rng = np.random.default_rng(0)
        X = rng.normal(size=(50, 32))[rng.integers(50, size=40_200)] + rng.normal(size=(40_200, 32))
        self.index, self.queries = _learner("SimilarityIndex")("euclidean"), X[:200]
        self.index.add_many(X[200:])
        self.index.search(X[0])  # which lays the items out

    def time_search(self) -> None:
        for x in self.queries:
            self.index.search(x, 10)


class Embeddings:
    def setup(self) -> None:
        rng = np.random.default_rng(0)
        self.X = rng.normal(size=(6500, 384)).astype(np.float32)
        self.index = _learner("SimilarityIndex")()
        self.index.add_many(self.X[500:], range(6000))
        if not hasattr(self.index, "search_many"):
            raise NotImplementedError
        self.index.search(self.X[0])

    def time_add_many(self) -> None:
        self.index.clone().add_many(self.X)

    def time_search_many(self) -> None:
        self.index.search_many(self.X[:500], 10)

    def time_search_and_click(self) -> None:
        index = self.index.clone(include_attributes=True)
        for x in self.X[:20]:
            first, second = index.search(x, 2)
            index.learn_clicks(x, second.key, first.key)


class Anomalies:
    def setup(self) -> None:
        self.detector, self.rows = _learner("KNNAnomalyDetector")(), _stream(20)[0]

    def time_score_and_learn(self) -> None:
        detector = self.detector.clone()
        for x in self.rows:
            detector.score_one(x)
            detector.learn_one(x)
