"""Categories and vectors, for every learner that takes rows of numbers."""

import copy
import enum
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from streamlearn import parallel, persist
from tests.support.contract import assert_same_state
from tests.support.learners import answer
from tests.support.tables import (
    LEARNERS,
    PREDICTORS,
    feature_names,
    is_regressor,
    loss,
    make,
    mixed,
    numbers,
    taught,
    taught_by_row,
)

every_learner = pytest.mark.parametrize("name", LEARNERS)
every_predictor = pytest.mark.parametrize("name", PREDICTORS)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


class Plan(enum.IntEnum):
    BASIC = 1
    PLUS = 2


def with_ids(X, start=0):
    return X.assign(id=[f"A-{start + i}" for i in range(len(X))])


@every_learner
@pytest.mark.parametrize("nominal", [None, ["plan", "coin"]], ids=str)
def test_frames_equal_dicts(name, nominal):
    X, signal = mixed(60)
    rows = X.to_dict("records")
    looped = taught_by_row(make(name, nominal), rows, signal)
    typed = X.astype({"plan": "category"})
    for batch in X, typed, rows, pl.from_pandas(typed), pa.Table.from_pandas(typed):
        assert_same_state(taught(make(name, nominal), batch, signal), looped)


@every_learner
def test_copies_and_files_keep_their_categories(name, tmp_path):
    X, signal = mixed(80)
    model = taught(make(name, "auto"), with_ids(X[:60]), signal[:60])
    persist.save(model, tmp_path / "model")
    copies = [persist.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for each in model, *copies:
        taught(each, with_ids(X[60:], 50), signal[60:])
        assert_same_state(each, model)
        with pytest.raises(TypeError, match=r"'size' .* has held numbers"):
            answer(each, {"size": "big"})


@every_learner
def test_merged_models_know_their_columns(name):
    X, signal = mixed(120)
    parts = [taught(make(name, "auto"), X[i::2], signal[i::2]) for i in (0, 1)]
    try:
        merged = parallel.merge(parts)
    except (NotImplementedError, TypeError):
        pytest.skip("it does not merge")
    assert answer(merged, {"plan": "basic", "size": 0.1}) != answer(
        merged, {"plan": "plus", "size": 0.1}
    )
    with pytest.raises(TypeError, match=r"'size' .* has held numbers"):
        answer(merged, {"size": "big"})


@every_learner
def test_ambiguous_cells_are_refused_and_change_nothing(name):
    X, signal = mixed(30)
    model = taught(make(name), X, signal)
    before = copy.deepcopy(model)
    for column, cell, message in [
        ("new", "1,5", "number or a date"),
        ("new", "2024-03-01", "number or a date"),
        ("size", "n/a", "has held numbers"),
        ("plan", 3, "has held categories"),
    ]:
        row = {"other": "fine", column: cell}
        with pytest.raises(TypeError, match=f"'{column}' .*{message}"):
            taught_by_row(model, [row], [1.0])
        for batch in [{"other": "good"}, row], pd.DataFrame([{"other": "good"}, row]):
            with pytest.raises(TypeError, match=f"'{column}' in row 1 .*{message}"):
                taught(model, batch, [1.0, -1.0])
    assert_same_state(model, before)
    blank, missing = ({"plan": a, "size": b, "new": 1} for a, b in [(" ", ""), (None, None)])
    assert answer(model, blank) == answer(model, missing)


@every_learner
def test_one_name_is_not_a_list_of_names(name):
    with pytest.raises(ValueError, match="nominal_attributes must be"):
        make(name, "colour")


@every_predictor
def test_codes_are_categories_once_they_are_declared(name):
    code = np.random.default_rng(0).integers(4, size=400)
    signal, X = np.where(code % 2, 1.0, -1.0), pd.DataFrame({0: code})
    models = [
        taught(make(name, [0]), X, signal),
        taught(make(name, [0]), code[:, None], signal),
        taught(make(name, [0]), sparse.csr_array(code[:, None]), signal),
        taught(make(name, "auto"), X.astype("category"), signal),
    ]
    for model in models:
        assert loss(model, X, signal) < 0.1 * is_regressor(model) + 1e-9
        assert answer(model, {0: 2}) == answer(model, np.array([2.0])) == answer(models[0], {0: 2})
        answer(model, {0: "01234"})  # a new code, which reads as a number


@every_predictor
def test_enum_members_are_categories(name):
    plans, signal = [Plan.BASIC, Plan.PLUS] * 40, np.tile([-1.0, 1.0], 40)
    model = taught_by_row(make(name, "auto"), [{"plan": plan} for plan in plans], signal)
    assert feature_names(model) == [("plan", Plan.BASIC), ("plan", Plan.PLUS)]


@every_predictor
def test_categories_do_as_well_as_their_encoding_even_beside_an_id(name):
    (X, signal), (later, truth) = mixed(2200), mixed(1500, seed=1)
    encoded = taught(make(name), pd.get_dummies(X), signal)
    with pytest.warns(UserWarning, match="'id' do not repeat") as caught:
        native = taught(make(name, "auto"), with_ids(X), signal)
    assert len(caught) == 1
    assert len(feature_names(native)) < 50
    allowed = loss(encoded, pd.get_dummies(later), truth)
    allowed = 1.05 * allowed if is_regressor(native) else allowed + 0.015
    assert loss(native, with_ids(later, 5000), truth) <= allowed


@every_predictor
def test_a_column_with_many_values_is_learned_once_they_repeat(name):
    store = np.tile(np.arange(60), 30)
    X, signal = pd.DataFrame({"store": store}), np.where(store % 3, 1.0, -1.0)
    looped = taught_by_row(make(name, ["store"]), X[:150].to_dict("records"), signal[:150])
    assert_same_state(taught(make(name, ["store"]), X[:150], signal[:150]), looped)
    assert len(feature_names(looped)) == 60


@every_learner
def test_vectors_equal_dicts(name):
    X, signal = numbers(40)
    X = X.astype(np.float32)
    X[3, 1], X[:9, 3] = np.nan, 0
    by_dict = taught_by_row(make(name), [dict(enumerate(x.tolist())) for x in X], signal)
    by_vector = taught_by_row(make(name), np.asfortranarray(X), signal)
    assert_same_state(by_vector, by_dict)
    assert answer(by_vector, X[0]) == answer(by_vector, dict(enumerate(X[0])))
    with pytest.raises(ValueError, match="feature 2 is inf"):
        answer(by_vector, np.array([0, 1, np.inf, 0]))
    with pytest.raises(ValueError, match=r"one row, not an array of shape \(1, 4\)"):
        answer(by_vector, X[:1])


@every_learner
def test_an_array_of_another_width_warns(name):
    X, signal = numbers(20)
    model = taught(make(name), X, signal)
    for each in model, copy.deepcopy(model):
        with pytest.warns(UserWarning, match="has 8 columns, but the model has learned from 4"):
            answer(each, np.ones(8))
        with pytest.warns(UserWarning, match="has 3 columns, but the model has learned from 4"):
            taught(each, X[:, :3], signal)


@every_learner
def test_batches_that_users_get_wrong(name):
    with pytest.raises(ValueError, match=r"no columns.*semicolons"):
        taught(make(name), pd.DataFrame(index=range(2)), [1.0, -1.0])
    parts = [1.0, 2.0], [7, 2**31 - 2], [0, 1, 2]
    model = taught(make(name), sparse.csr_array(parts, (2, 2**31 - 1)), [1.0, -1.0])
    assert feature_names(model) == [7, 2**31 - 2]


@pytest.mark.parametrize("name", [n for n in PREDICTORS if hasattr(LEARNERS[n], "predict_many")])
def test_numbered_columns_are_the_same_in_every_library(name):
    X, signal = numbers(60)
    rows, text = [dict(enumerate(x)) for x in X], pl.DataFrame(X, schema=list("0123"))
    by_number, by_text = taught(make(name), X, signal), taught(make(name), text, signal)
    expected = np.asarray(by_number.predict_many(X))
    for model in by_number, by_text, copy.deepcopy(by_text):
        assert answer(model, rows[0]) == answer(model, X[0]) == answer(by_number, rows[0])
        for batch in X, text:
            np.testing.assert_array_equal(np.asarray(model.predict_many(batch)), expected)
    words = taught_by_row(make(name), [{"1": 1.0}, {1: 1.0}], [1.0, -1.0])
    assert feature_names(words) == ["1", 1]
