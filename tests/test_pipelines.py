"""Every learner at every position of a pipeline, by row and by batch, from each kind of frame."""

import functools

import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import base, compose

from streamlearn.linear_model import SparseClassifier, SparseRegressor
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, answer, learn, learn_many

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of steps that know nothing yet

LIBRARIES = {
    "pandas": (pd.DataFrame, pd.Series),
    "polars": (pl.DataFrame, pl.Series),
    "arrow": (pa.table, lambda values: pa.chunked_array([values])),
}
TAKE_SENTENCES = [name for name, case in CASES.items() if hasattr(case.make(), "_input")]
TAKE_EVENTS = [
    name for name in CASES if name.startswith("Event")
]  # see events/test_inside_river.py
TAKE_ROWS = [name for name in CASES if name not in TAKE_SENTENCES + TAKE_EVENTS]
TRANSFORM = [name for name in TAKE_ROWS if isinstance(CASES[name].make(), base.Transformer)]
PLACES = [(name, "last") for name in TAKE_ROWS if name != "KNNAnomalyDetector"]  # it only scores
PLACES += [(name, place) for name in TRANSFORM for place in ("first", "middle")]


@functools.cache
def table(name):
    """The case's stream as frames can hold it: text for names and classes, and every cell given."""

    def plain(y):
        if isinstance(y, dict):
            return {str(key): y[key] for key in list(y)[:2]}
        return y if isinstance(y, float) else str(y)

    samples = CASES[name].stream(48)
    keys = list(dict.fromkeys(key for x, _ in samples for key in x))
    return [({repr(k): float(x.get(k) or 0) for k in keys}, plain(y)) for x, y in samples]


def columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


def frames(samples, library):
    frame, series = LIBRARIES[library]
    X, y = zip(*samples, strict=True)
    return frame(columns(X)), frame(columns(y)) if isinstance(y[0], dict) else series(list(y))


def steps(name, place):
    x, y = table(name)[0]
    before = [] if place == "first" else [compose.Select(*x)]
    after = (
        [] if place == "last" else [SparseRegressor() if type(y) is float else SparseClassifier()]
    )
    return [*before, CASES[name].make(), *after]


def learn_by_hand(chain, X, y, size):
    """As river does it: a step with a target transforms first, and any other learns first."""
    for step in chain:
        given, learn_from = X, getattr(step, f"learn_{size}")
        if not step._supervised:
            learn_from(given)
        if step is not chain[-1]:
            X = getattr(step, f"transform_{size}")(given)
        if step._supervised:
            learn_from(given, y)


def transformed(chain, x):
    return functools.reduce(lambda x, step: step.transform_one(x), chain, x)


def answer_by_hand(chain, x):
    return answer(chain[-1], transformed(chain[:-1], x))


def values(answers):
    """Of a series or frame from any library, row by row."""
    answers = nw.from_native(answers, allow_series=True)
    return answers.to_list() if isinstance(answers, nw.Series) else answers.rows()


def flat(answer):
    return tuple(answer.values()) if isinstance(answer, dict) else answer


def roughly(answer):
    if isinstance(answer, dict):
        return {key: roughly(item) for key, item in answer.items()}
    if isinstance(answer, list | tuple):
        return type(answer)(map(roughly, answer))
    return pytest.approx(answer, rel=1e-5, abs=1e-7) if isinstance(answer, float) else answer


@pytest.mark.parametrize(("name", "place"), PLACES)
def test_by_row(name, place):
    samples, pipeline, chain = (
        table(name),
        compose.Pipeline(*steps(name, place)),
        steps(name, place),
    )
    for x, y in samples:
        pipeline.learn_one(x, y)
        learn_by_hand(chain, x, y, "one")
    at = 0 if place == "first" else 1
    assert_same_state(pipeline[at], chain[at])
    verb, (x, _) = (
        "predict_one" if hasattr(chain[-1], "predict_one") else "transform_one",
        samples[0],
    )
    assert getattr(pipeline, verb)(x) == getattr(chain[-1], verb)(transformed(chain[:-1], x))


@pytest.mark.parametrize(("name", "place"), PLACES)
def test_by_batch(name, place):
    samples, chain = table(name), steps(name, place)
    batches, queries = (samples[:20], samples[20:44]), samples[44:]
    for batch in batches:
        learn_by_hand(chain, *frames(batch, "pandas"), "many")
    expected = [answer_by_hand(chain, x) for x, _ in queries]
    verb = "predict" if hasattr(chain[-1], "predict_many") else "transform"
    for library in LIBRARIES:
        pipeline = compose.Pipeline(*steps(name, place))
        for batch in batches:
            pipeline.learn_many(*frames(batch, library))
        by_hand = [answer_by_hand(list(pipeline.steps.values()), x) for x, _ in queries]
        assert by_hand == roughly(expected), library
        by_row = [flat(getattr(pipeline, f"{verb}_one")(x)) for x, _ in queries]
        by_batch = values(getattr(pipeline, f"{verb}_many")(frames(queries, library)[0]))
        assert by_batch == roughly(by_row), library


@pytest.mark.parametrize("name", TAKE_ROWS)
def test_columns_that_only_some_libraries_have(name):
    """Arrow's plain arrays and wide integers, and pandas' sparse columns with NA for a gap."""
    samples, models = table(name)[:12], []
    X, y = frames(samples, "pandas")
    X = X.add_prefix("x")  # a column "1" of Arrow's would also answer for the integer
    gaps, wide = [None, 2.0, 1.0] * 4, [2**53 + 1, 1, 3] * 4
    sparse = pd.arrays.SparseArray([pd.NA, 2.0, 1.0] * 4, fill_value=pd.NA)
    arrow = pa.table(X.to_dict("list") | {"gaps": gaps, "wide": wide})
    for given in (
        (X.assign(gaps=gaps, wide=[float(n) for n in wide]), y),
        (X.assign(gaps=sparse, wide=wide), y),
        (arrow, pa.array(y) if y.ndim == 1 else pa.table(y)),
    ):
        models.append(model := CASES[name].make())
        model.learn_many(*given[: 1 + model._supervised])
        assert_same_state(model, models[0])


@pytest.mark.parametrize("name", TAKE_SENTENCES)
def test_sentences_after_a_function(name):
    case, samples = CASES[name], CASES[name].stream(12)
    expected = learn(case.make(), samples)
    for verb in learn, learn_many:
        pipeline = verb(compose.FuncTransformer(list) | case.make(), samples)
        assert_same_state(pipeline[-1], expected)
        assert pipeline.predict_one(samples[0][0]) == expected.predict_one(samples[0][0])
        assert pipeline.predict_many([samples[0][0]]) == [expected.predict_one(samples[0][0])]
