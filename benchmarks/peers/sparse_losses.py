"""One pass of the sparse models against scikit-learn's batch fits, for each loss; and drift."""

import statistics
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import linear_model as river_models
from river import optim, preprocessing
from skglm import Lasso
from sklearn import linear_model, metrics
from sklearn.preprocessing import StandardScaler

from benchmarks import sparse_data
from benchmarks.peers._measure import progressive, show, timed
from benchmarks.peers.rows import CLASSES, encoded
from streamlearn import penalties
from streamlearn.linear_model import SparseClassifier, SparseRegressor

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


def wide() -> Iterator[list[Any]]:
    rng = np.random.default_rng(0)
    X = StandardScaler().fit_transform(rng.normal(size=(70, 7000)) + rng.normal(size=(70, 1)))
    y, alpha = X[:, :10] @ rng.normal(size=10) + rng.normal(size=70), 0.2

    def ours() -> tuple[Any, float]:
        (model := SparseRegressor(penalties.L1(alpha))).learn_many(X, y)
        model.solve()
        weights = np.zeros(X.shape[1])
        weights[list(model.weights)] = list(model.weights.values())
        return weights, model.intercept

    def peer(model: Any) -> tuple[Any, float]:
        return model.fit(X, y).coef_, model.intercept_

    fits = {
        "ours": timed(ours, repeats=3),
        "scikit-learn": timed(peer, linear_model.Lasso(alpha, tol=1e-6, max_iter=10**5), repeats=3),
        "skglm": timed(peer, Lasso(alpha, tol=1e-6), repeats=3),
    }
    objectives = {
        name: np.mean((y - X @ w - b) ** 2) / 2 + alpha * np.abs(w).sum()
        for name, ((w, b), _) in fits.items()
    }
    for name, (_, seconds) in fits.items():
        yield [name, objectives[name] / min(objectives.values()) - 1, 1e3 * seconds]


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


def speeds() -> Iterator[list[Any]]:
    """The errors are those of the last 5,000 rows, each predicted before it was learned."""
    X, y, clean, _ = sparse_data.mixed_units(0)
    counts, rows = np.random.default_rng(0).poisson(np.exp(clean / 5)), sparse_data.rows(X)
    losses, absolute = optim.losses, metrics.mean_absolute_error
    for name, targets, theirs, error in (
        ("huber", y, losses.Huber(1.0), absolute),
        ("quantile", y, losses.Quantile(0.5), absolute),
        ("poisson", counts, losses.Poisson(), absolute),
        ("logistic", y > 5, None, metrics.zero_one_loss),
    ):
        peer, ours = river_models.LogisticRegression(optim.SGD(0.01)), SparseClassifier()
        if theirs is not None:
            peer = river_models.LinearRegression(optim.SGD(0.001), theirs)
            ours = SparseRegressor(loss=name)
        samples = list(zip(rows, targets.tolist(), strict=True))
        runs = [progressive(m, samples) for m in (preprocessing.StandardScaler() | peer, ours)]
        errors = [error(targets[-5000:], predictions[-5000:]) for predictions, _ in runs]
        yield [name, *errors, runs[0][1], runs[1][1], runs[0][1] / runs[1][1]]


def main() -> None:
    warnings.simplefilter("ignore")
    show("Log loss", ["Set", "Batch", "One pass", "Ratio"], classifiers())
    header = ["Set", "Poisson deviance over batch", "Pinball loss over batch", "Below 0.9, %"]
    show("Counts and quantiles", header, counts_and_quantiles())
    show("70 rows by 7,000 columns", ["Solver", "Objective over the best", "ms"], wide())
    show("RMSE by memory", ["Stream", "No forgetting", "Best fixed", "Default", "Ratio"], drift())
    header = ["Loss", "river's error", "Ours", "river, µs", "Ours, µs", "Ratio"]
    show("Predict and learn, 100 inputs", header, speeds())
