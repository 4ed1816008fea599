"""Columns that are absent, renamed or unnamed, and cells as people spell them."""

import copy
import enum
import unicodedata

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, stream
from scipy import sparse

import streamlearn
from streamlearn.linear_model import SparseClassifier
from streamlearn.metric_learning import KNNClassifier
from tests.support.contract import assert_same_state
from tests.support.learners import answer
from tests.support.tables import (
    LEARNERS,
    PREDICTORS,
    SEVERAL_OUTPUTS,
    feature_names,
    make,
    mixed,
    numbers,
    predictions,
    taught,
    taught_by_row,
)

CLASSIFIERS = [
    name
    for name in PREDICTORS
    if issubclass(LEARNERS[name], base.Classifier)
    and not issubclass(LEARNERS[name], SEVERAL_OUTPUTS)
]
every_learner = pytest.mark.parametrize("name", LEARNERS)
every_predictor = pytest.mark.parametrize("name", PREDICTORS)
every_classifier = pytest.mark.parametrize("name", CLASSIFIERS)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def people(n=60):
    """An age, a count that starts at zero, a category and a flag that is always set."""
    X, signal = numbers(n)
    columns = {"visits": np.arange(n) % 3, "age": X[:, 0], "plan": np.where(X[:, 1] > 0, "a", "b")}
    return pd.DataFrame(columns | {"member": 1}), signal


def ask_many(model, X):
    verbs = ("search_many", "predict_many", "transform_many", "score_many", "learn_many")
    return next(getattr(model, verb) for verb in verbs if hasattr(model, verb))(X)


@every_learner
def test_an_array_goes_by_position(name):
    X, signal = people()
    by_name, by_position = taught(make(name), X, signal), taught(make(name), X[:30], signal[:30])
    taught(by_position, X[30:].to_numpy(), signal[30:])
    assert_same_state(by_position, by_name)
    model = copy.deepcopy(by_name)
    assert answer(model, X.to_numpy()[7]) == answer(model, X.iloc[7].to_dict())
    for ask, array in (answer, np.ones(3)), (ask_many, np.ones((2, 5))):
        with pytest.raises(ValueError, match=r"learned from 4 named ones \('visits'"):
            ask(model, array)


@every_predictor
def test_a_matrix_of_numbers_goes_by_position(name):
    X, signal = numbers(60)
    model = taught(make(name), frame := pd.DataFrame(X, columns=list("dbca")), signal)
    for batch in X, sparse.csr_array(X), list(X), frame[list("abcd")]:
        np.testing.assert_array_equal(predictions(model, batch), predictions(model, frame))


@every_learner
def test_a_frame_that_lacks_a_column_is_refused(name):
    X, signal = people()
    before = copy.deepcopy(model := taught(make(name), X, signal))
    for frame, message in [
        (X.rename(columns={"age": "Age"}), "column 'age'.*new 'Age'"),
        (pl.from_pandas(X.drop(columns="age")), "column 'age'"),
        (X.drop(columns="plan"), "column 'plan'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ask_many(model, frame)
        with pytest.raises(ValueError, match=message):
            taught(model, frame, signal)
    assert_same_state(model, before)
    taught(model, X.drop(columns=["visits", "member"]).assign(age=None), signal)


@every_learner
def test_an_omitted_key_is_missing_if_rows_have_had_it_and_otherwise_zero(name):
    X, signal = people()
    model, x = taught(make(name), X, signal), {"plan": "a"}
    for each in model, copy.deepcopy(model):
        assert answer(each, x) == answer(each, x | {"age": None, "visits": 0, "member": 0})
    if name in PREDICTORS and not issubclass(LEARNERS[name], (base.Classifier, *SEVERAL_OUTPUTS)):
        assert answer(model, x) != answer(model, x | {"age": 0})


@every_learner
def test_dicts_that_omit_keys_are_the_same_in_a_batch(name):
    X, signal = people(90)
    rows = X.to_dict("records")
    for i in 24, 50, 51, 70, 71, 72, 73, 74, 80:
        del rows[i]["age"]
    rows[60] = {}
    assert_same_state(taught(make(name), rows, signal), taught_by_row(make(name), rows, signal))


def test_a_key_that_becomes_usually_absent_is_zero_again():
    model = KNNClassifier()
    for i in range(900):
        model.learn_one({"t": i, "light": 2.5 + i} if i < 300 else {"t": i}, 0)
    stored = [model.neighbors({"t": i, "light": None}, 1)[0].x["light"] for i in (400, 800)]
    assert stored == [None, 0]


def test_the_commonest_word_is_not_expected():
    model = KNNClassifier()
    for i in range(40):
        model.learn_one({"the": 2 + i % 5} | {f"{i}.{j}": 1 for j in range(20)}, i % 2)
    assert model.predict_proba_one({"0.1": 1}) == model.predict_proba_one({"0.1": 1, "the": 0})


@every_learner
@pytest.mark.parametrize("nominal", [None, ["town"]])
def test_spaces_and_unicode_forms_do_not_make_categories(name, nominal):
    towns = ["Besançon", " Besançon ", unicodedata.normalize("NFD", "Besançon"), "Lyon\xa0"]
    rows, signal = [{"town": town} for town in towns], [1.0, 1.0, 1.0, -1.0]
    looped = taught_by_row(make(name, nominal), rows, signal)
    assert feature_names(looped) == [("town", "Besançon"), ("town", "Lyon")]
    for batch in rows, pd.DataFrame(rows), pd.DataFrame(rows, dtype="category"):
        assert_same_state(taught(make(name, nominal), batch, signal), looped)


@every_classifier
def test_spaces_and_unicode_forms_do_not_make_classes(name):
    labels, model = ["Née", " Née ", unicodedata.normalize("NFD", "Née"), "Stays"], make(name)
    model.learn_one({0: 1.0}, "Stays\n")
    model.learn_many(np.ones((4, 1)), np.array(labels))
    assert set(model.predict_proba_one({0: 1.0})) == {"Née", "Stays"}
    for blank in "", " ":
        with pytest.raises(ValueError, match="target is missing"):
            model.learn_one({0: 1.0}, blank)


@every_learner
def test_a_category_in_another_case_gets_one_message(name):
    model = taught_by_row(make(name), [{"sex": "male"}, {"sex": "female"}], [1.0, -1.0])
    for each in copy.deepcopy(model), model:
        with pytest.warns(UserWarning, match="'sex' is 'Male' here and 'male' earlier") as caught:
            taught_by_row(each, [{"sex": "Male"}, {"sex": "FEMALE"}], [1.0, -1.0])
        assert len(caught) == 1
    with pytest.warns(UserWarning, match="'Male' here and 'male' earlier"):
        taught(make(name), pd.DataFrame({"sex": ["male", "Male"]}), [1.0, -1.0])


@every_classifier
@pytest.mark.parametrize(("first", "second"), [(True, "true"), ("big", "Big"), (1, "1")])
def test_a_label_in_another_case_or_type_gets_one_message(name, first, second):
    (model := make(name)).learn_one({0: 1.0}, first)
    loaded, message = copy.deepcopy(model), f"{second!r} here and {first!r} earlier"
    with pytest.warns(UserWarning, match=message):
        model.learn_one({0: 1.0}, second)
    model.learn_one({0: 1.0}, second)
    with pytest.warns(UserWarning, match=message):
        loaded.learn_many(np.ones((1, 1)), [second])


@every_learner
def test_a_number_among_text_is_a_category(name):
    rows, signal = [{"job": job} for job in ("nurse", "clerk", "36000", "cook")], [1.0, -1.0] * 2
    looped = taught_by_row(make(name), rows, signal)
    assert ("job", "36000") in feature_names(looped)
    for batch in rows, pd.DataFrame(rows):
        assert_same_state(taught(make(name), batch, signal), looped)
    assert len(feature_names(taught(make(name), pd.DataFrame(rows[::-1][1:]), signal[1:]))) == 3
    with pytest.raises(TypeError, match=r"'1\.5', which reads as a number"):
        taught_by_row(make(name), [{"size": "n/a"}, {"size": "1.5"}], signal[:2])


@every_learner
def test_text_is_a_category_beside_a_list_of_codes(name):
    model = taught_by_row(make(name, ["flight"]), [{"flight": 17, "from": "LYS"}], [1.0])
    assert feature_names(model) == [("flight", 17), ("from", "LYS")]


@every_learner
@pytest.mark.parametrize("row", [0, 2])
@pytest.mark.parametrize("cells", [["1.5", "2", "3"], [1.5, 2, 3.0]], ids=["text", "numbers"])
def test_the_bad_cell_is_named(name, row, cells):
    frame = pd.DataFrame({"ratio": [*cells[:row], "#DIV/0!", *cells[row:]]})
    for batch in frame, frame.to_dict("records"):
        with pytest.raises(TypeError, match=f"'ratio' in row {row} is the text '#DIV/0!'"):
            taught(make(name), batch, [1.0, -1.0] * 2)


@every_predictor
def test_every_kind_of_frame_gives_one_model(name):
    X, signal = mixed(40)
    X = pd.get_dummies(X[["plan"]]).assign(size=X["size"].clip(0), n=np.arange(1, 41))
    X.iloc[0, :4] = True, True, True, 1.0  # so that all kinds name their columns in one order
    expected = predictions(taught(make(name), X, signal), X)
    kinds = {column: pd.SparseDtype(dtype, dtype.type(0)) for column, dtype in X.dtypes.items()}
    for frame in [
        X.astype(kinds),
        nw.from_native(X),
        nw.from_native(pl.from_pandas(X)),
        pl.from_pandas(X).cast({"n": pl.Int128}),
        pa.RecordBatch.from_pandas(X),
    ]:
        found = predictions(taught(make(name), frame, signal), frame)
        np.testing.assert_allclose(found, expected, atol=1e-4)


@every_predictor
def test_integer_categories_that_came_as_numbers_stay_numbers(name):
    X, signal = pd.DataFrame({"doors": pd.Categorical([2, 4, 5] * 10)}), [-1.0, 1.0, 1.0] * 10
    model = taught_by_row(make(name), [x for x, _ in stream.iter_pandas(X)], signal)
    np.testing.assert_array_equal(predictions(model, X), predictions(model, X.astype(int)))


@every_predictor
def test_bands_from_cut_are_categories_that_can_be_saved(name, tmp_path):
    ages = np.arange(60.0) % 30 * 3
    X = pd.DataFrame({"band": pd.cut(ages, [-1, 18, 65, np.inf])})
    model = taught(make(name), X, np.where(ages > 65, 1.0, -1.0))
    streamlearn.save(model, tmp_path / "model")
    found = predictions(streamlearn.load(tmp_path / "model"), X)
    np.testing.assert_array_equal(found, predictions(model, X))
    assert found[ages > 65].min() > found[ages <= 65].max()


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@pytest.mark.parametrize("kind", [KNNClassifier, SparseClassifier])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_enum_labels_come_back_from_every_frame(kind, frame):
    X, labels = frame({"cm": [1.0, 9.0] * 10}), [Size.SMALL, Size.LARGE] * 10
    (model := kind()).learn_many(X, labels)
    assert nw.from_native(model.predict_many(X), series_only=True).to_list() == labels
    assert model.predict_proba_many(X).shape == (20, 2)
