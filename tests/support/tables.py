"""The learners that take rows of numbers, and streams that suit any of them."""

import inspect

import numpy as np
import pandas as pd
from river import base

import streamlearn.linear_model
import streamlearn.metric_learning
import streamlearn.structured  # noqa: F401
from streamlearn._core.learner import Learner

LEARNERS = {
    cls.__name__: cls
    for cls in Learner._registry.values()
    if "nominal_attributes" in inspect.signature(cls).parameters
}
PREDICTORS = [name for name, cls in LEARNERS.items() if hasattr(cls, "predict_one")]
SEVERAL_OUTPUTS = (base.MultiLabelClassifier, base.MultiTargetRegressor)


def make(name, nominal=None, **parameters):
    if "seed" in inspect.signature(LEARNERS[name]).parameters:
        parameters["seed"] = 1
    return LEARNERS[name](nominal_attributes=nominal, **parameters)


def feature_names(model):
    return getattr(model._state, "source", model._state).features.names()


def is_regressor(model):
    return isinstance(model, base.Regressor | base.MultiTargetRegressor)


def targets(model, signal):
    """What this model learns of a numeric signal: itself, or its sign."""
    plain = (signal if is_regressor(model) else signal > 0).tolist()
    return [{"y": y} for y in plain] if isinstance(model, SEVERAL_OUTPUTS) else plain


def taught(model, X, signal):
    """The model after one batch."""
    if hasattr(model, "search"):  # an index would take the targets for keys
        model.learn_many(X)
        return model
    y = targets(model, np.asarray(signal))
    model.learn_many(X, pd.DataFrame(y) if isinstance(model, SEVERAL_OUTPUTS) else y)
    return model


def taught_by_row(model, rows, signal):
    for x, y in zip(rows, targets(model, np.asarray(signal)), strict=True):
        model.learn_one(*([x] if hasattr(model, "search") else [x, y]))
    return model


def predictions(model, X):
    return np.asarray(model.predict_many(X), float).ravel()


def loss(model, X, signal):
    """The share of wrong answers, or the root mean squared error."""
    if is_regressor(model):
        return np.sqrt(np.mean((predictions(model, X) - signal) ** 2))
    return np.mean(predictions(model, X) != (signal > 0))


def assert_as_good(model, reference, X, signal):
    """Within two points of accuracy, or 8% of the error."""
    allowed = loss(reference, X, signal)
    assert loss(model, X, signal) <= (1.08 * allowed if is_regressor(model) else allowed + 0.02)


def numbers(n, seed=0):
    """Four columns, of which the first carries most of the signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X * [5, 1, 1, 1] + [20, 0, 0, 0], X[:, 0] + 0.3 * X[:, 1] + 0.2 * rng.normal(size=n)


def mixed(n, seed=0):
    """A useful number and category, a useless one of each, and missing cells."""
    rng = np.random.default_rng(seed)
    plan, size = rng.integers(3, size=n), rng.normal(size=n)
    X = pd.DataFrame(
        {
            "plan": np.array(["basic", "plus", "None"])[plan],
            "size": size,
            "coin": np.array(["heads", "tails", None])[rng.choice(3, n, p=[0.45, 0.45, 0.1])],
            "noise": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        }
    )
    X.loc[0, "coin"] = None
    return X, np.array([-1.0, 1.0, 0.0])[plan] + size + 0.2 * rng.normal(size=n)
