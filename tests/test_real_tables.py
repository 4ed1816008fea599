"""Faults that real tables have shown. Each test is skipped without the shared data."""

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics

from benchmarks import data
from streamlearn import linear_model, metric_learning

pytestmark = [
    pytest.mark.usefixtures("shared_data"),
    pytest.mark.filterwarnings("ignore:feature .* again and again"),
]
REGRESSORS = [
    linear_model.SparseRegressor,
    linear_model.AdditiveRegressor,
    metric_learning.KNNRegressor,
    metric_learning.AdaptiveKNNRegressor,
]


def test_a_coin_flip_ranks_below_the_useful_columns():
    X, y = data.stream("telco_churn")
    X["coin"] = np.random.default_rng(0).choice(["heads", "tails"], len(X))
    (model := metric_learning.MDML(nominal_attributes="auto")).learn_many(X, y)
    shares = model.feature_importances
    assert max(shares["coin"], shares["gender"]) < min(shares["tenure"], shares["Contract"])


@pytest.mark.parametrize("kind", REGRESSORS)
def test_ten_metres_of_rain_leave_the_traffic_in_its_range(kind):
    X, y = data.stream("metro_traffic")
    (model := kind(nominal_attributes="auto")).learn_many(X[:5000], y[:5000])
    for x in X[5000:5020].to_dict("records"):
        assert -500 < model.predict_one(x | {"rain_1h": 9831}) < y.max() + 500


@pytest.mark.parametrize("kind", REGRESSORS[2:])
def test_a_fill_value_in_the_first_row_does_not_cost_the_metric_its_best_column(kind):
    X, y = data.stream("bike_sharing")
    X, errors = X.astype(float), []
    for first in X["hour"][0], -9999:
        X.loc[0, "hour"] = first
        rows = zip(X[:3000].to_dict("records"), y, strict=False)
        errors.append(evaluate.progressive_val_score(rows, kind(seed=0), metrics.RMSE()).get())
    assert errors[1] < 1.08 * errors[0]


def test_five_slips_of_unit_do_not_cost_the_robot_a_joint():
    table, errors = data.table("sarcos_test"), []
    X, y = table.filter(regex="^x_").to_numpy(), table.filter(regex="^y_").to_numpy()[:, 0]
    for factor in 1, 1000:
        spoiled = X.copy()
        spoiled[500:505, 14] *= factor
        (model := linear_model.SparseRegressor()).learn_many(spoiled, y)
        errors.append(np.std(model.predict_many(X) - y))
    assert errors[1] < 1.02 * errors[0]


def test_a_random_column_is_dropped_from_a_stream_in_time_order():
    X, y = data.stream("bike_sharing")
    X["noise"] = pd.Categorical(np.random.default_rng(0).integers(20, size=len(X)))
    (model := linear_model.SparseRegressor(nominal_attributes="auto")).learn_many(X, y)
    assert sum(name[0] == "noise" for name in model.weights) <= 3
