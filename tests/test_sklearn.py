"""`as_sklearn` inside scikit-learn's tools, against the same model driven by hand."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import feature_extraction, linear_model, preprocessing
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline

from streamlearn import as_sklearn, structured, topics
from streamlearn.events import EventClassifier, EventRegressor
from streamlearn.linear_model import SparseClassifier, SparseRegressor
from streamlearn.metric_learning import MDML, AdaptiveKNNClassifier, KNNClassifier, KNNRegressor
from streamlearn.penalties import L1
from tests.support.contract import assert_same_state


def table(n=300):
    """The plan decides, the age matters a little, and the noise not at all."""
    rng = np.random.default_rng(0)
    plan = rng.choice(["basic", "plus", "gold"], n)
    X = pd.DataFrame({"plan": plan, "age": rng.normal(40, 10, n), "noise": rng.normal(size=n)})
    y = 4.0 * (plan == "gold") + X["age"] / 20
    return X.mask(rng.random(X.shape) < 0.03), y


X, AMOUNT = table()
LABEL = pd.Series(np.where(AMOUNT > 4, "stays", "leaves"))


def river_pipeline():
    plan = preprocessing.OneHotEncoder()
    return (lambda x: {"plan": x.get("plan", "")}) | plan | linear_model.LogisticRegression(l2=1e-6)


MODELS = {
    "adaptive": (AdaptiveKNNClassifier(seed=0), LABEL),
    "sparse": (SparseClassifier(), LABEL),
    "regressor": (SparseRegressor(), AMOUNT),
    "ours in a pipeline": (MDML(task="regression", seed=0) | KNNRegressor(seed=0), AMOUNT),
}


@pytest.mark.parametrize("name", MODELS)
def test_cross_validation_and_importances(name):
    model, y = MODELS[name]
    estimator = as_sklearn(model)
    assert is_classifier(estimator) == (y is LABEL) != is_regressor(estimator)
    assert cross_val_score(estimator, X, y, cv=2, error_score="raise").min() > 0.7
    found = permutation_importance(estimator.fit(X, y), X, y, n_repeats=2, random_state=0)
    assert X.columns[found.importances_mean.argmax()] == "plan"


@pytest.mark.parametrize(
    ("kind", "y", "scoring"), [(EventClassifier, LABEL, "roc_auc"), (EventRegressor, AMOUNT, "r2")]
)
def test_event_models_take_the_times_of_their_labels(kind, y, scoring):
    events = X.assign(at=pd.date_range("2024-01-01", periods=len(X), freq="h"))
    given = {"label_time": events["at"] + pd.Timedelta(hours=5)}
    estimator, folds = as_sklearn(kind("at")), TimeSeriesSplit(2, test_size=50)
    scores = cross_val_score(estimator, events, y, scoring=scoring, cv=folds, params=given)
    assert scores.min() > 0.7
    (expected := kind("at")).learn_many(events, y, **given)
    estimator.fit(events, y, **given).score(events, y)
    assert_same_state(estimator.model_, expected)


def test_a_binary_river_pipeline_takes_any_two_labels():
    assert cross_val_score(as_sklearn(river_pipeline()), X, LABEL, scoring="roc_auc").min() > 0.9
    with pytest.raises(ValueError, match="only two classes"):
        as_sklearn(river_pipeline()).fit(X, np.arange(len(X)) % 3)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (SparseRegressor(L1(1.0)), "model__penalty__alpha"),
        (
            (lambda x: x) | SparseRegressor(L1(1.0)),
            "model__SparseRegressor__penalty__alpha",
        ),
    ],
)
def test_a_grid_search_reaches_inner_parameters(model, name):
    search = GridSearchCV(as_sklearn(model), {name: [100.0, 0.001]}, cv=2).fit(X, AMOUNT)
    assert search.best_estimator_.get_params()[name] == 0.001
    assert search.best_score_ > 0.8 > 0.1 > search.cv_results_["mean_test_score"][0]
    assert as_sklearn(model).get_params()[name] == 1.0


def test_a_wrong_parameter_is_named():
    estimator = as_sklearn(KNNClassifier())
    with pytest.raises(ValueError, match="try 'model__n_neighbors'"):
        estimator.set_params(n_neighbors=3)
    with pytest.raises(ValueError, match=r"no parameter 'k'.*n_neighbors"):
        estimator.set_params(model__k=3)


def test_fit_starts_afresh_and_partial_fit_goes_on():
    expected, w = SparseRegressor(), 1 + np.arange(len(X)) % 3
    estimator = as_sklearn(expected).fit(X[::-1], -AMOUNT)
    estimator.fit(X[:100], AMOUNT[:100], w[:100]).partial_fit(X[100:], AMOUNT[100:], w[100:])
    assert not any(expected._learned().values())
    expected.learn_many(X, AMOUNT, w)
    assert_same_state(estimator.model_, expected)
    with pytest.raises(ValueError, match="missing"):
        estimator.fit(X, AMOUNT * np.nan)
    assert (pickle.loads(pickle.dumps(estimator)).predict(X) == expected.predict_many(X)).all()
    with pytest.raises(NotFittedError):
        clone(estimator).predict(X)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, lambda X: X.to_dict("records")])
def test_probabilities_follow_the_sorted_classes(convert):
    y = X["plan"].fillna("basic").map({"basic": "z", "plus": "m", "gold": "a"}).to_numpy()
    estimator = as_sklearn(SparseClassifier()).partial_fit(convert(X), y, classes=["b"])
    expected = estimator.model_.predict_proba_many(X).assign(b=0.0)[["a", "b", "m", "z"]]
    assert estimator.classes_.tolist() == ["a", "b", "m", "z"]
    np.testing.assert_allclose(estimator.predict_proba(convert(X)), expected)
    assert (estimator.predict(convert(X)) == expected.idxmax(axis=1)).all()


def test_a_model_that_has_learned_is_fitted_already():
    (model := AdaptiveKNNClassifier(seed=0)).learn_many(X, LABEL)
    assert as_sklearn(model).classes_.tolist() == ["leaves", "stays"]
    assert (as_sklearn(model).predict(X) == model.predict_many(X)).all()


def test_texts_and_sparse_matrices():
    texts, y = ["rocket moon orbit", "goal match team"] * 30, [3, 7] * 30
    words = feature_extraction.BagOfWords()
    assert as_sklearn(words | topics.SAGEClassifier()).fit(texts, y).score(texts, y) == 1
    steps = make_pipeline(as_sklearn(words | topics.STC(2, seed=0)), LogisticRegression())
    assert steps.fit(pd.Series(texts), y).score(pd.Series(texts), y) == 1
    counts = sparse.csr_array(np.tile([[2, 0], [0, 2]], (30, 1)))
    assert as_sklearn(topics.LDA(2, seed=0)).fit_transform(counts).shape == (60, 2)
    assert as_sklearn(linear_model.LogisticRegression()).fit(counts, y).score(counts, y) == 1
    assert not hasattr(as_sklearn(SparseRegressor()), "transform")


def test_other_kinds_of_model_are_refused():
    with pytest.raises(TypeError, match="not a CRF"):
        as_sklearn(structured.CRF())


def test_scikit_learn_is_imported_only_on_use():
    code = "import sys; from streamlearn import *; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_labels_come_back_as_they_were_typed():
    typed = " " + LABEL
    estimator = as_sklearn(SparseClassifier()).fit(X, typed)
    assert estimator.score(X, typed) > 0.9
    np.testing.assert_allclose(estimator.predict_proba(X).sum(axis=1), 1)
