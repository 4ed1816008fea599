"""The experiments of Kunapuli and Shavlik (2012), with the published figures beside ours.

Each training point is paired with its 3 nearest points of the same class and of other classes,
and the learned metric is tested by 3-NN. Features are scaled to the training range. Settings are
chosen by cross-validation inside the training split.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import data
from benchmarks.boost_metric import Floats, boost_metric
from benchmarks.peers._measure import show, timed
from streamlearn.metric_learning import ITML, LMNN, MDML, POLA

SMALL_SETS = ("iris", "wine", "balance_scale", "segmentation_train", "wdbc", "ionosphere")
SHUFFLES = 5
# OptDigits: error in %, seconds on 2012 hardware, non-zero eigenvalues, count for 90% energy.
PUBLISHED = {
    "LMNN": (1.67, 54.2, 30, 20),
    "ITML": (5.51, 25.7, 62, 43),
    "POLA": (2.28, 14.6, 53, 40),
    "BoostMetric": (1.76, 2072.4, 62, 19),
    "MDML hinge + Frobenius": (1.89, 15.2, 26, 22),
    "MDML logistic + von Neumann": (1.95, 13.8, 62, 29),
}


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

    def error(self, M: Floats, n_components: int | None = None) -> float:
        values, vectors = np.linalg.eigh(M)
        L = (vectors * np.sqrt(values.clip(0)))[:, ::-1][:, :n_components]
        voter = KNeighborsClassifier(3, algorithm="brute").fit(self.X @ L, self.y)
        return 100 * float(np.mean(voter.predict(self.X_test @ L) != self.y_test))


Method = Callable[[Split, int], Floats]


def learned_from_pairs(learner: Any, split: Split, seed: int) -> Any:
    U = np.concatenate(split.differences).reshape(-1, split.X.shape[1])
    order = np.random.default_rng(seed).permutation(len(U))
    model = learner.clone()
    model.learn_pairs(U[order], np.zeros_like(U), order < len(U) // 2)
    return model


def from_pairs(learner: Any, split: Split, seed: int) -> Floats:
    return learned_from_pairs(learner, split, seed).matrix


def from_rows(learner: Any, split: Split, seed: int) -> Floats:
    """One pass, with the whole training split for a window."""
    order = np.random.default_rng(seed).permutation(len(split.X))
    model = learner.clone({"window_size": len(order)})
    model.learn_many(split.X[order], split.y[order])
    return model.matrix


def _pairs(*learners: Any) -> list[Method]:
    return [functools.partial(from_pairs, learner) for learner in learners]


def _published(loss: str, divergence: str) -> list[Method]:
    grid = [(eta, rho) for eta in (0.1, 0.3, 1, 3) for rho in (0, 0.002)]
    return _pairs(*(MDML.published(loss, divergence, eta, rho) for eta, rho in grid))


METHODS: dict[str, list[Method]] = {
    "Euclidean": [lambda split, seed: np.eye(split.X.shape[1])],
    "LMNN": [
        functools.partial(from_rows, LMNN(eta, pull, standardize=False))
        for eta in (0.5, 1.5)
        for pull in (0.03, 0.1, 0.3)
    ],
    "ITML": _pairs(*(ITML(gamma, standardize=False) for gamma in (0.003, 0.02, 0.15))),
    "POLA": _pairs(*(POLA(slack, standardize=False) for slack in (0, 30, 1000))),
    "BoostMetric": [lambda split, seed: boost_metric(*split.differences, n_rounds=100)],
    "MDML hinge + Frobenius": _published("hinge", "frobenius"),
    "MDML logistic + von Neumann": _published("logistic", "von_neumann"),
    "MDML, defaults": [functools.partial(from_rows, MDML())],
}


def validate(fit: Method, split: Split, shuffles: int = 1) -> Floats:
    """The cross-validated error inside the training split: whole, and with 26 components."""
    fits = [(fold, fit(fold, seed)) for fold in split.folds for seed in range(shuffles)]
    sizes = (None, 26) if split.X.shape[1] == 64 else (None,)
    return np.mean([[fold.error(M, k) for k in sizes] for fold, M in fits], axis=0)


def tuned(candidates: list[Method], split: Split) -> Method:
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda fit: validate(fit, split)[0])


def spectrum(M: Floats, split: Split) -> list[int]:
    """The non-zero eigenvalues and the count for 90% of their sum, on the varying features."""
    varying = np.ptp(split.X, axis=0) > 0
    values = np.linalg.eigvalsh(M[varying][:, varying])[::-1]
    energy = np.cumsum(values) / values.sum()
    return [int(np.sum(values > 1e-9 * values[0])), int(np.searchsorted(energy, 0.9)) + 1]


def _spread(errors: list[float]) -> str:
    return f"{np.mean(errors):.2f} ± {np.std(errors):.2f}"


def _arrays(name: str) -> tuple[Floats, Any]:
    table = data.table(name)
    return table.drop(columns="label").to_numpy(float), table["label"].to_numpy(str)


def small_set(name: str) -> Iterator[list[Any]]:
    splits = []
    for seed in range(SHUFFLES):
        X, X_test, y, y_test = train_test_split(*_arrays(name), test_size=0.3, random_state=seed)
        spans = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
        splits.append(Split(X / spans, y, X_test / spans, y_test))
    for method, candidates in METHODS.items():
        runs = [(*timed(tuned(candidates, s), s, seed), s) for seed, s in enumerate(splits)]
        sizes = np.mean([spectrum(M, split) for M, _, split in runs], axis=0).tolist()
        errors = [split.error(M) for M, _, split in runs]
        yield [name, method, _spread(errors), 1e3 * float(np.mean([r[1] for r in runs])), *sizes]


def optdigits() -> Iterator[list[Any]]:
    (X, y), (X_test, y_test) = _arrays("optdigits_train"), _arrays("optdigits_test")
    split = Split(X / 16, y, X_test / 16, y_test)
    split.differences  # noqa: B018 (found once, outside the timing)
    for method, candidates in METHODS.items():
        seeds = range(1 if method in ("Euclidean", "BoostMetric") else 2 * SHUFFLES)
        scores = np.array([validate(fit, split, min(len(seeds), 2)) for fit in candidates])
        whole, cut = (candidates[best] for best in scores.argmin(axis=0))
        runs = [timed(whole, split, seed) for seed in seeds]
        errors = [f"{scores[:, 0].min():.2f}", _spread([split.error(M) for M, _ in runs]), "", ""]
        if method not in ("Euclidean", "MDML, defaults"):  # which rank nothing in these units
            cut_errors = [split.error(cut(split, seed), 26) for seed in seeds]
            errors[2:] = f"{scores[:, 1].min():.2f}", _spread(cut_errors)
        sizes = np.mean([spectrum(M, split) for M, _ in runs], axis=0).tolist()
        seconds = float(np.mean([seconds for _, seconds in runs]))
        yield [method, *errors, seconds, *sizes, " / ".join(map(str, PUBLISHED.get(method, ())))]


def main() -> None:
    sizes = ["Non-zero eigenvalues", "For 90% energy"]
    paper = "Paper: error / seconds / non-zero / 90%"
    errors = ["Validation, %", "Test, %", "26 components: validation", "test"]
    show("OptDigits", ["Method", *errors, "Seconds", *sizes, paper], optdigits())
    rows = (row for name in SMALL_SETS for row in small_set(name))
    show("The six small sets", ["Set", "Method", "Error, %", "ms", *sizes], rows)
