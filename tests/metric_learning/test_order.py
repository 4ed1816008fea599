"""The order of the rows does not fool a model, and passing names cost it nothing."""

import numpy as np
import pandas as pd
import pytest
from river import linear_model, preprocessing
from sklearn.datasets import load_iris, load_wine

from streamlearn.metric_learning import ITML, LMNN, MDML, POLA, AdaptiveKNNClassifier, KNNClassifier
from tests.metric_learning.streams import diagonal_classes, progressive, rows, taught


def many_classes():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(40), 36)
    return rng.normal(size=(40, 12))[y] + rng.normal(0, 0.7, (len(y), 12)), y


@pytest.mark.parametrize("cls", [AdaptiveKNNClassifier, KNNClassifier])
@pytest.mark.parametrize("table", [lambda: load_iris(return_X_y=True), many_classes])
def test_a_table_sorted_by_class_is_learned_nearly_as_well_as_a_shuffled_one(cls, table):
    X, y = table()
    asked = np.arange(len(y)) % 3 == 0
    in_order = np.flatnonzero(~asked)
    ordered, shuffled = (
        np.mean(taught(cls(), X[order], y[order]).predict_many(X[asked]) == y[asked])
        for order in (in_order, np.random.default_rng(1).permutation(in_order))
    )
    assert ordered > shuffled - 0.03


def test_classes_that_come_back_in_runs_are_still_followed():
    X, _ = diagonal_classes(2, 2000, 2)
    assert progressive(AdaptiveKNNClassifier(), X, np.arange(2000) // 50 % 2)[500:].mean() > 0.65


@pytest.mark.parametrize("metric", [MDML, ITML, LMNN, POLA])
@pytest.mark.filterwarnings("error")
def test_a_pipelines_first_batch_is_learned(metric):
    X, y = load_wine(return_X_y=True, as_frame=True)
    y, scores = pd.Series(y == 0), []
    plain = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    for pipeline in plain.clone(), metric() | plain.clone():
        pipeline.learn_many(X, y)
        scores.append(np.mean(pipeline.predict_many(X) == y))
    assert scores[1] > scores[0] - 0.03


@pytest.mark.parametrize(
    "passing", [lambda i: {"visit": f"v{i // 3}"}, lambda i: {("key", i): 1.0}]
)
def test_names_that_come_a_few_times_take_no_place_in_any_model(passing):
    X, y = diagonal_classes(3, 1500, 4)
    model = AdaptiveKNNClassifier()
    assert (
        progressive(model, [x | passing(i) for i, x in enumerate(rows(X))], y)[750:].mean() > 0.95
    )
    assert len(model.learned_metric.feature_names) > 450
    store = model._state.neighborhood
    sizes = (
        store.search.current.height,
        store.vote.linear.n_inputs,
        store.vote.forest.table.n_columns,
    )
    assert max(sizes) <= 33


def test_an_id_that_comes_three_times_still_brings_its_rows_together():
    rng = np.random.default_rng(4)
    y = np.repeat(rng.random(500) < 0.5, 3)
    stream = [{"visit": f"v{i // 3}", "noise": rng.normal()} for i in range(1500)]
    model = taught(KNNClassifier(nominal_attributes="auto"), stream, y)
    found = model.neighbors({"visit": "v400", "noise": 0.0}, 2)
    assert [neighbor.x["visit"] for neighbor in found] == ["v400"] * 2


def test_a_feature_that_comes_late_and_stays_joins_the_matrix():
    X, y = diagonal_classes(5, 1500, 42, (40, 41))
    metric = taught(taught(MDML(), X[:200, :40], y[:200]), rows(X[200:]), y[200:])
    block = metric.matrix[40:, 40:]
    assert block[0, 1] > 0.5 * block[0, 0]
