"""The way in for rows, seen through the learners that keep them."""

import datetime
import decimal
import signal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from streamlearn._core import frames
from streamlearn._core.categories import Category, column_of
from streamlearn._core.features import FeatureIndex
from streamlearn._core.fields import Fields
from streamlearn._core.index import NameIndex
from streamlearn.metric_learning import KNNRegressor
from tests.support.contract import assert_same_state


def stored(model):
    return {n.y: {k: v for k, v in n.x.items() if v} for n in model.neighbors({}, 1000)}


@pytest.mark.parametrize("width", [5, 40, 400, 70_000])
def test_rows_of_any_layout_arrive_whole(width):
    rng = np.random.default_rng(width)
    rows = [
        {int(j): float(j + 1) for j in rng.choice(width, rng.integers(min(width, 300)), False)}
        for _ in range(60)
    ]
    looped, batched = KNNRegressor(metric="euclidean"), KNNRegressor(metric="euclidean")
    for i, x in enumerate(rows):
        looped.learn_one(x, i)
    batched.learn_many(rows, range(60))
    assert stored(looped) == dict(enumerate(rows))
    assert_same_state(looped, batched)


def test_slots_do_not_depend_on_the_order_of_arrival():
    names = ["b", 10, ("a", 1), 2.5, None, "a"]
    forwards, backwards = NameIndex(), NameIndex()
    forwards.add_all(names)
    backwards.add_all(names[::-1])
    assert forwards.names() == names
    assert [forwards.find(n) for n in names] == [backwards.find(n) for n in names]


def test_evicted_slots_are_used_again_also_after_a_reload():
    index, copy = NameIndex(), NameIndex()
    index.add_all(list("abcd"))
    index.evict([3, 1])
    copy.restore(Fields(index.export()))
    for either in index, copy:
        assert [either.add(name) for name in "xya"] == [1, 3, 0]
        assert (either.find("b"), either.width) == (-1, 4)


def test_the_index_agrees_with_a_dict_through_growth_and_eviction():
    rng, index, twin = np.random.default_rng(0), NameIndex(), {}
    # Equal names of other types or at other addresses, and names whose hashes collide.
    forms = [int, float, str, lambda j: (j, "a"), lambda j: j * (2**61 - 1)]
    for step in range(300):
        names = [forms[j % 5](j // 5) for j in rng.integers(5 + 10 * step, size=20).tolist()]
        assert [index.find(name) for name in names] == [twin.get(name, -1) for name in names]
        index.add_all(new := [name for name in dict.fromkeys(names) if name not in twin])
        twin |= {name: index.find(name) for name in new}
        if step % 40 == 7:
            index.evict([twin.pop(name) for name in list(twin)[::3]])
    assert (index.names(), index.slots().tolist()) == (list(twin), list(twin.values()))
    assert [index.name(slot) for slot in twin.values()] == list(twin)


def test_a_refused_row_does_not_mislead_the_next():
    model = KNNRegressor(metric="euclidean")
    model.learn_one({"a": 1.0, "b": 2.0}, 0)
    with pytest.raises(ValueError, match="'a'"):
        model.learn_one({"b": 3.0, "a": np.inf}, 1)
    model.learn_one({"b": 3.0, "a": 4.0}, 1)
    assert stored(model)[1] == {"b": 3, "a": 4}


CLEAN = {"a": [1.0, np.nan, 0.0], "b": [1.0, 0.0, np.nan]}


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame(CLEAN),
        pd.DataFrame({"a": pd.array([1, None, 0], "Int64"), "b": pd.array([True, False, None])}),
        pd.DataFrame({"a": [decimal.Decimal(1), None, 0], "b": [True, 0, pd.NA]}),
        pd.DataFrame(CLEAN).astype(pd.SparseDtype(float, 0)),
        pd.DataFrame(CLEAN).astype(pd.SparseDtype(float)),
        pl.DataFrame({"a": [1, None, 0], "b": [True, False, None]}),
        pl.DataFrame({"a": [decimal.Decimal(1), None, decimal.Decimal(0)], "b": CLEAN["b"]}),
        [{"a": 1, "b": True}, {"a": None}, {"b": np.nan}],
        np.ma.masked_equal([[1, 1], [9, 0], [0, 9]], 9),
        [[1, 1], [None, 0], [0, None]],
        sparse.coo_array(([0.5, 0.5, 1, np.nan, np.nan], ([0, 0, 0, 1, 2], [0, 0, 1, 0, 1]))),
    ],
    ids=lambda X: type(X).__name__,
)
def test_every_kind_of_batch_reads_alike(X):
    matrix = frames.to_table(X)[1]
    dense = matrix.toarray() if sparse.issparse(matrix) else matrix
    np.testing.assert_array_equal(dense, np.transpose(list(CLEAN.values())))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2"], "'c' in row 0 .*converters="),
        (["1", "#DIV/0!"], "'c' in row 1 .*bad cell"),
        (["1", "1.081,5"], "'c' in row 1 .*decimal="),
        (["1", " "], "'c' in row 1 .*None for an empty cell"),
        ([None, "red"], "'c' in row 1 .*OneHotEncoder"),
        ([datetime.date(2020, 1, 1)] * 2, "'c' in row 0 is the date"),
        ([datetime.datetime(2020, 1, 1)] * 2, "'c' in row 0 is the date"),
    ],
)
def test_a_column_that_is_not_numbers_is_named(library, column, message):
    with pytest.raises(TypeError, match=message):
        frames.to_table(library.DataFrame({"a": [1, 2], "c": column}))


@pytest.mark.parametrize(
    "text",
    [
        *("1.5", "1,5", " 12 ", "1e3", "45%", "-0,5 €", "$1,200.50", "(300)", "1 234", "NaN"),
        *("2024-03-01", "01/02/2024", "1.2.2024", "2024-03-01T10:00:00", "2024-03-01 10:00+01:00"),
        *("2024-03", "1 March 2024", "01-Mar-24", "Mar 1, 2024", "9:30 PM", "10:00:00.5Z"),
    ],
)
def test_text_that_is_a_number_or_a_date_is_no_category(text):
    with pytest.raises(TypeError, match=r"'c' .*reads as a number or a date"):
        FeatureIndex("auto").name_of("c", text)
    assert FeatureIndex(["c"]).name_of("c", text) == ("c", text.strip())


@pytest.mark.parametrize("text", ["5more", "10-19", "<=50K", "65+", "SW1A 1AA", "May", "?", "3rd"])
def test_other_text_with_digits_is_one(text):
    assert FeatureIndex("auto").name_of("c", text) == ("c", text)


def test_categories_and_sparse_columns_stay_sparse():
    X = pd.DataFrame(np.eye(50)).astype(pd.SparseDtype(float, 0)).assign(c=[*"abcdefghij"] * 5)
    names, matrix = frames.to_table(X, features=FeatureIndex("auto"))
    assert (len(names), matrix.nnz) == (60, 100)
    np.testing.assert_array_equal(matrix.toarray(), pd.get_dummies(X).to_numpy(float))


def test_a_category_may_not_share_its_name_with_a_feature():
    x = {"c": "a", ("c", "a"): 2.0}
    for X in [x], pd.DataFrame([x]):
        with pytest.raises(ValueError, match="names both a feature and a category"):
            frames.to_table(X, features=FeatureIndex("auto"))


def test_a_column_leaves_with_its_last_category():
    index = FeatureIndex("auto")
    index.add_all([Category("a", "x"), Category("a", "y"), Category("b", "x")])
    index.evict([index.find(("a", "x")), index.find(("b", "x"))])
    copy = FeatureIndex("auto")
    copy.restore(Fields(index.export()))
    assert index.columns.names() == copy.columns.names() == ["a"]
    assert [column_of(name) for name in copy.names()] == ["a"]


@pytest.mark.parametrize("library", [pd, pl])
def test_the_bad_cell_of_a_target_is_named(library):
    with pytest.raises(TypeError, match="target in row 2 is the text '#DIV/0!': it must be a num"):
        frames.to_targets(library.Series(["1.5", "2", "#DIV/0!"]), 3)


def test_arrow_and_sparse_columns_read_as_plain_ones():
    for labels in pa.array(["a", "b"]), pa.chunked_array([["a"], ["b"]]), [*pa.array(["a", "b"])]:
        assert frames.to_labels(labels, 2) == ["a", "b"]
    large = pa.table({"a": [2**60 + 1, None], "b": [2**60 + 1, 0]})
    for X in large, large.to_pandas(types_mapper=pd.ArrowDtype):
        np.testing.assert_array_equal(frames.to_table(X)[1], [[2.0**60, 2.0**60], [np.nan, 0]])
    gaps = pd.DataFrame({"a": pd.arrays.SparseArray([1, pd.NA], fill_value=pd.NA)})
    np.testing.assert_array_equal(frames.to_table(gaps)[1], [[1], [np.nan]])


@pytest.mark.parametrize(
    "X", [pl.DataFrame({"a": [1, 2]}), pa.table({"a": [1, 2]})], ids=["pl", "pa"]
)
def test_labels_of_mixed_types_come_back_in_any_library(X):
    assert frames.to_list(frames.series_like(X, [1, 2.5]), 2) == [1, 2.5]
    assert frames.frame_like(X, np.eye(2), [1, 2.5]).shape == (2, 2)


def test_malformed_batches_are_refused():
    with pytest.raises(ValueError, match="'a' names several columns"):
        frames.to_table(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(ValueError, match="equal length"):
        frames.to_table([[1, 2], [3]])
    with pytest.raises(TypeError, match="not a dict"):
        frames.to_table({"a": 1})
    with pytest.raises(TypeError, match="mapping"):
        KNNRegressor().learn_one([1, 2], 0)


def test_a_signal_stops_a_batch_on_a_row_boundary():
    X = np.random.default_rng(0).normal(size=(400_000, 8))
    model, twin = KNNRegressor(), KNNRegressor()

    def interrupt(*_):
        if model._learned()["rows"]:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.learn_many(X, X[:, 0])
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    n = model._learned()["rows"]
    assert 0 < n < len(X)
    twin.learn_many(X[:n], X[:n, 0])
    assert_same_state(model, twin)
