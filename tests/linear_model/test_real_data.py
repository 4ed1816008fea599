"""The linear models on real tables and text. Each test is skipped without the shared data."""

import numpy as np
import pytest
from river import feature_extraction

from benchmarks import data
from streamlearn.linear_model import (
    AdditiveRegressor,
    OutputCodeClassifier,
    SparseClassifier,
    SparseRegressor,
)
from tests.linear_model.test_streams import learned

pytestmark = pytest.mark.usefixtures("shared_data")


@pytest.mark.parametrize("kind", [SparseRegressor, AdditiveRegressor])
@pytest.mark.parametrize(("name", "target"), [("adult", "capital_gain"), ("nsl_kdd", "dst_bytes")])
def test_mostly_zero_targets_add_up_to_their_total(kind, name, target):
    X = data.stream(name)[0]
    y = X.pop(target)
    assert learned(kind(), X, y).predict_many(X).sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.parametrize("name", ["letter", "wall_robot", "outdoor"])
def test_a_table_sorted_by_class_comes_close_to_the_best_line(name):
    if name == "letter":
        X = data.table(name, seed=0)[:5000]
        y = X.pop("label")
    else:
        X, y = data.stream(name)
    X, y, shuffled = X.to_numpy(), y.to_numpy(), np.random.default_rng(0).permutation(len(y))
    expected, found = (
        np.mean(learned(SparseClassifier(solver=solver), X[order], y[order]).predict_many(X) == y)
        for solver, order in [
            ("covariance", shuffled),
            ("auto", shuffled[np.argsort(y[shuffled], kind="stable")]),
        ]
    )
    assert found > expected - 0.04


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("name", "least"), [("clinc150", 0.9), ("smart_dbpedia", 0.655)])
def test_output_codes_come_close_to_a_batch_fit_on_text(name, least):
    bag = feature_extraction.BagOfWords()
    (X, y), (X_test, y_test) = (
        ([bag.transform_one(row["text"]) for row in rows], [row["label"] for row in rows])
        for rows in (data.records(f"{name}_train", seed=0), data.records(f"{name}_test"))
    )
    found = learned(OutputCodeClassifier(seed=0), X, y).predict_many(X_test)
    assert np.mean(np.array(found) == y_test) >= least
