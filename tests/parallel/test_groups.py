"""`learn(by=...)` against a loop over the groups."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import linear_model, preprocessing

from streamlearn import parallel, topics
from streamlearn.events import EventClassifier
from streamlearn.linear_model import SparseMultiTargetRegressor, SparseRegressor
from streamlearn.metric_learning import AdaptiveKNNRegressor, KernelMDML
from tests.support.contract import assert_same_state

dataframe = pytest.importorskip("dask.dataframe")


def sales(n=240):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((n, 2)), columns=["price", "stock"])
    table["shop"] = rng.choice(["north", "south", "east", "west", "port"], n)
    return table.assign(y=3 * table["price"] + rng.normal(size=n), w=rng.integers(1, 4, n))


def assert_learned_in_order(models, start, table):
    assert list(models) == table["shop"].unique().tolist()
    for shop, rows in table.groupby("shop"):
        expected = start.clone()
        expected.learn_many(rows.drop(columns=["shop", "y", "w"]), rows["y"], rows["w"])
        assert_same_state(models[shop], expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_each_group_of_a_frame_is_learned_in_order(convert):
    model = AdaptiveKNNRegressor(seed=0)
    models = parallel.learn(model, convert(sales()), target="y", weight="w", by="shop")
    assert_learned_in_order(models, model, sales())
    assert not any(model._learned().values())


def test_groups_that_span_partitions(client, processes):
    model, frame = AdaptiveKNNRegressor(seed=0), dataframe.from_pandas(sales(), npartitions=3)
    for shards, executor in (frame, client), (frame, processes), (sales(), client):
        models = parallel.learn(
            model, shards, executor, target="y", weight="w", by="shop", shards_per_round=4
        )
        assert_learned_in_order(models, model, sales())


def test_event_models_get_their_labels_in_honest_order(client):
    """The rows are not in the order of their times, and a label waits across partitions."""
    table = sales().drop(columns="w").assign(y=lambda table: table["y"] > 1.5)
    hours = np.random.default_rng(1).permutation(len(table))
    table["at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    table["known"] = table["at"] + pd.Timedelta(days=2)
    for frame in table, dataframe.from_pandas(table, npartitions=3):
        models = parallel.learn(
            EventClassifier("at"),
            frame,
            client,
            target="y",
            by="shop",
            label_time="known",
            shards_per_round=3,
        )
        for shop, rows in table.groupby("shop"):
            expected = EventClassifier("at")
            expected.learn_many(rows[["price", "stock", "at"]], rows["y"], label_time=rows["known"])
            assert_same_state(models[shop], expected)


def test_a_learner_that_cannot_be_merged():
    table = sales().assign(y=lambda table: table["y"] > 1.5)
    frame, model = dataframe.from_pandas(table, npartitions=3), KernelMDML(seed=0)
    models = parallel.learn(model, frame, target="y", weight="w", by="shop")
    assert_learned_in_order(models, model, table)


def test_a_river_pipeline_learns_row_by_row():
    table = sales().drop(columns="w")
    model = preprocessing.StandardScaler() | linear_model.LinearRegression()
    learned = parallel.learn(model, table, target="y", by="shop")["port"]
    for row in table[table["shop"] == "port"].itertuples():
        model.learn_one({"price": row.price, "stock": row.stock}, row.y)
    assert learned["LinearRegression"].weights == model["LinearRegression"].weights


@pytest.mark.parametrize("convert", [pd.DataFrame, lambda table: dataframe.from_pandas(table, 3)])
def test_several_columns_and_missing_keys_lose_no_row(convert):
    table = sales().drop(columns="y")
    table.loc[::7, "shop"] = None
    models = parallel.learn(topics.LDA(2), convert(table), by=["shop", "w"])
    assert (None, 1) in models
    assert len(models) == 18
    assert sum(model._learned()["documents"] for model in models.values()) == len(table)
    assert models[None, 1].vocabulary == ["price", "stock"]


def test_several_targets():
    models = parallel.learn(SparseMultiTargetRegressor(), sales(), target=["y", "w"], by="shop")
    assert models["port"].predict_one({"price": 0.5, "stock": 0.5}).keys() == {"y", "w"}


def test_mistakes_are_named():
    model, table = SparseRegressor(), sales()
    with pytest.raises(ValueError, match=r"by='shops' is not a column.*'shop'"):
        parallel.learn(model, table, target="y", by="shops")
    with pytest.raises(TypeError, match="give by="):
        parallel.learn(model, table, target="y")
    with pytest.raises(TypeError, match="not a data frame"):
        parallel.learn(model, [list], by="shop")
    with pytest.raises(ValueError, match="label_time needs by="):
        parallel.learn(model, [list], label_time="w")
    table.loc[table["shop"] == "east", "y"] = np.nan
    with pytest.raises(ValueError, match=r"(?s)missing.*group 'east'"):
        parallel.learn(model, table, target="y", by="shop")
