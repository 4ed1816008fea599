"""A metric cut to a few components, against LDA, NCA and PCA of the same size. All use 3-NN."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.peers._measure import show
from streamlearn.metric_learning import MDML

Floats = NDArray[np.float64]
MANY_CLASSES = (
    *("letter", "optdigits_train", "isolet_subset", "segmentation_all", "gas_sensor_drift"),
    *("vehicle", "streams/outdoor", "streams/wall_robot", "streams/shuttle"),
)
MOST_ROWS, MOST_FOR_NCA = 4000, 1000


@dataclasses.dataclass
class Split:
    X: Floats
    y: Any
    X_test: Floats
    y_test: Any

    @functools.cached_property
    def differences(self) -> tuple[Floats, Floats]:
        """Each training point's differences to its 3 targets, and to its 3 impostors."""
        distances, same = cdist(self.X, self.X, "sqeuclidean"), self.y[:, None] == self.y
        np.fill_diagonal(distances, np.inf)
        near, far = (
            np.where(kind, distances, np.inf).argpartition(3)[:, :3] for kind in (same, ~same)
        )
        return self.X[:, None] - self.X[near], self.X[:, None] - self.X[far]

    @functools.cached_property
    def folds(self) -> list["Split"]:
        # Unshuffled: OptDigits is tested on new writers, and so should its folds be.
        parts = KFold(3).split(self.X)
        return [Split(self.X[a], self.y[a], self.X[b], self.y[b]) for a, b in parts]


def learned_from_pairs(learner: Any, split: Split, seed: int) -> Any:
    U = np.concatenate(split.differences).reshape(-1, split.X.shape[1])
    order = np.random.default_rng(seed).permutation(len(U))
    model = learner.clone()
    model.learn_pairs(U[order], np.zeros_like(U), order < len(U) // 2)
    return model


def accuracy(embed: Any, split: Split) -> float:
    voter = KNeighborsClassifier(3).fit(embed(split.X), split.y)
    return 100 * float(voter.score(embed(split.X_test), split.y_test))


def learned(model: MDML, split: Split) -> Any:
    model.learn_many(split.X, split.y)
    return model.transform_many


def one_set(name: str, k: int) -> list[float]:
    table = data.table(name, seed=0)[:MOST_ROWS].drop(columns="batch", errors="ignore")
    X, y = table.drop(columns="label").to_numpy(float), table["label"].to_numpy(str)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, random_state=0)
    split, k = Split(X, y, X_test, y_test), min(k, X.shape[1])
    lda = LinearDiscriminantAnalysis(n_components=min(k, len(set(y)) - 1)).fit(X, y)
    nca = make_pipeline(StandardScaler(), NeighborhoodComponentsAnalysis(k, max_iter=30))
    nca.fit(X[:MOST_FOR_NCA], y[:MOST_FOR_NCA])
    embeddings = lda.transform, nca.transform, learned(MDML(n_components=k), split)
    return [accuracy(embed, split) for embed in embeddings]


def few() -> Iterator[list[Any]]:
    for k in 2, 5, 10:
        yield [k, *np.mean([one_set(name, k) for name in MANY_CLASSES], axis=0).tolist()]


def digits() -> Iterator[list[Any]]:
    train, test = data.table("optdigits_train"), data.table("optdigits_test")
    arrays = [
        (t.drop(columns="label").to_numpy() / 16, t["label"].to_numpy()) for t in (train, test)
    ]
    split = Split(*arrays[0], *arrays[1])

    def error(model: MDML, part: Split, seed: int) -> float:
        return 100 - accuracy(learned_from_pairs(model, part, seed).transform_many, part)

    for loss, divergence in ("hinge", "frobenius"), ("logistic", "von_neumann"):
        candidates = [
            MDML.published(loss, divergence, eta, rho, n_components=26, average=True)
            for eta, rho in itertools.product((0.3, 1, 3), (0, 0.002))
        ]
        best = min(candidates, key=lambda model: sum(error(model, f, 0) for f in split.folds))
        errors = [error(best, split, seed) for seed in range(5)]
        yield [f"{loss} + {divergence}", best.eta, best.rho, np.mean(errors), np.std(errors)]


def queries() -> Iterator[list[Any]]:
    vectors = np.load(data.path("clinc150_minilm.npz"))
    order = np.random.default_rng(0).permutation(len(vectors["y_train"]))
    X, X_test = vectors["X_train"][order].astype(float), vectors["X_test"].astype(float)
    split = Split(X, vectors["y_train"][order], X_test, vectors["y_test"])
    yield ["PCA", accuracy(PCA(64, random_state=0).fit(X).transform, split)]
    yield ["MDML", accuracy(learned(MDML(n_components=64), split), split)]


def main() -> None:
    show("A few components", ["Components", "LDA, %", "NCA, %", "MDML, %"], few())
    show("OptDigits, 26 components", ["Step", "eta", "rho", "Test error, %", "Deviation"], digits())
    show("CLINC150 vectors, 64 components", ["Method", "Accuracy, %"], queries())
