"""One pass of the sparse models against scikit-learn's batch fits, for each loss and order."""

import itertools
import statistics
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.peers._measure import progressive, show
from benchmarks.peers.rows import CLASSES, encoded
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseRegressor,
)

POSITIVE = ("bike_sharing", "metro_traffic", "diamonds", "taxis")
QUANTILE = 0.9
MEMORIES = (1.0, 0.9999, 0.999, 0.99, 0.95)


def parts(name: str) -> tuple[Any, Any, Any, Any]:
    """Three quarters of a shuffled set and the rest, one-hot and standardised."""
    X, y = encoded(name)
    order = np.random.default_rng(0).permutation(len(X))
    train, test = np.split(order, [3 * len(X) // 4])
    X = X.fillna(X.iloc[train].mean()).fillna(0).to_numpy()
    return X[train], y.to_numpy()[train], X[test], y.to_numpy()[test]


def standardised(X: Any, X_test: Any) -> tuple[Any, Any]:
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), scaler.transform(X_test)


def log_loss(shares: Any, classes: Any, y: Any) -> float:
    given = (np.asarray(shares) * (y[:, None] == np.array(classes, object))).sum(axis=1)
    return float(-np.log(given.clip(1e-6)).mean())


def classifiers() -> Iterator[list[Any]]:
    ratios = []
    for name in CLASSES:
        X, y, X_test, y_test = parts(name)
        (ours := SparseClassifier()).learn_many(X, y)
        Z, Z_test = standardised(X, X_test)
        batch = linear_model.LogisticRegression(max_iter=300).fit(Z, y)
        theirs = log_loss(batch.predict_proba(Z_test), batch.classes_, y_test)
        loss = log_loss(ours.predict_proba_many(X_test), list(ours.intercept), y_test)
        ratios.append(loss / theirs)
        yield [name, theirs, loss, ratios[-1]]
    yield ["geometric mean", "", "", statistics.geometric_mean(ratios)]


def counts_and_quantiles() -> Iterator[list[Any]]:
    for name in POSITIVE:
        X, y, X_test, y_test = parts(name)
        (Z, Z_test), y = standardised(X, X_test), y.astype(float)
        counts, upper = (
            SparseRegressor(loss="poisson"),
            SparseRegressor(loss="quantile", quantile=QUANTILE),
        )
        counts.learn_many(X, y)
        upper.learn_many(X, y)
        batch_counts = linear_model.PoissonRegressor(alpha=1e-3 * y.mean(), max_iter=500).fit(Z, y)
        batch_upper = linear_model.QuantileRegressor(
            quantile=QUANTILE, alpha=1e-4, solver="highs-ipm"
        ).fit(Z, y)
        deviances, pinballs = (
            [loss(y_test, p) for p in (ours.predict_many(X_test), batch.predict(Z_test))]
            for loss, ours, batch in (
                (metrics.mean_poisson_deviance, counts, batch_counts),
                (lambda y, p: metrics.mean_pinball_loss(y, p, alpha=QUANTILE), upper, batch_upper),
            )
        )
        covered = 100 * np.mean(y_test <= upper.predict_many(X_test))
        yield [name, deviances[0] / deviances[1], pinballs[0] / pinballs[1], covered]


def drift() -> Iterator[list[Any]]:
    for name, shuffled in (
        ("bike_sharing", False),
        ("metro_traffic", False),
        ("bike_sharing", True),
        ("diamonds", True),
    ):
        X, y = encoded(name)
        order = np.random.default_rng(0).permutation(len(X)) if shuffled else slice(None)
        samples = list(zip(X.to_numpy()[order], y.to_numpy(float)[order].tolist(), strict=True))
        errors = [
            metrics.root_mean_squared_error(
                y.to_numpy()[order], progressive(SparseRegressor(forgetting=memory), samples)[0]
            )
            for memory in (*MEMORIES, None)
        ]
        row = [errors[0], min(errors[:-1]), errors[-1], errors[-1] / min(errors[:-1])]
        yield [name + ", shuffled" * shuffled, *row]


def sorted_tables() -> Iterator[list[Any]]:
    for name in ("adult", "wall_robot", "outdoor", "steel_load", "nsl_kdd", "shuttle"):
        X, y, X_test, y_test = parts(name)
        row: list[Any] = [name]
        for kind, order in itertools.product(
            (SparseClassifier(), OutputCodeClassifier(seed=0)),
            (slice(None), np.argsort(y, kind="stable")),
        ):
            (model := kind.clone()).learn_many(X[order], y[order])
            row.append(100 * np.mean(model.predict_many(X_test) == y_test))
        yield row


def totals() -> Iterator[list[Any]]:
    for name, target in (
        ("adult", "capital_gain"),
        ("adult", "capital_loss"),
        ("nsl_kdd", "dst_bytes"),
        ("nsl_kdd", "duration"),
    ):
        X = data.stream(name)[0]
        y = X.pop(target)
        row = [f"{name}, {target}", 100 * np.mean(y == 0)]
        for model in (
            SparseRegressor(),
            AdditiveRegressor(),
            SparseRegressor(loss="poisson"),
            SparseRegressor(solver="ftrl"),
        ):
            model.learn_many(X, y)
            row.append(model.predict_many(X).sum() / y.sum())
        yield row


def main() -> None:
    warnings.simplefilter("ignore")
    show("Log loss", ["Set", "Batch", "One pass", "Ratio"], classifiers())
    header = ["Set", "Poisson deviance over batch", "Pinball loss over batch", "Below 0.9, %"]
    show("Counts and quantiles", header, counts_and_quantiles())
    header = ["Target", "Zeros, %", "Default", "Additive", "Poisson", "FTRL"]
    show("Predicted over true total", header, totals())
    show("RMSE by memory", ["Stream", "No forgetting", "Best fixed", "Default", "Ratio"], drift())
    header = ["Set", "Shuffled", "Sorted", "Output codes, shuffled", "Output codes, sorted"]
    show("Tables sorted by class, %", header, sorted_tables())
