import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import compose, datasets, evaluate, metrics

from streamlearn.penalties import GroupLasso
from streamlearn.structured import MultiLabelM3N
from tests.support.contract import assert_same_state


def exact_match(model, stream):
    return evaluate.progressive_val_score(stream, model, metrics.multioutput.ExactMatch()).get()


@pytest.mark.parametrize(("column", "value"), [(0, 2), (0, 10**6), (1, 0), (1, 9), (2, -1)])
def test_a_damaged_table_of_usual_features_is_refused(column, value):
    model = MultiLabelM3N()
    for i in range(30):
        model.learn_one({"age": 20.5 + i, "weight": 90.5 - i}, {"old": i > 15})
    exported = model._state.export()
    exported["features"]["categories"]["presence"]["table"][-1, column] = value
    with pytest.raises(ValueError, match="damaged model"):
        model.clone()._state.restore(exported)


def test_pairs_help_on_yeast():
    stream = list(datasets.Yeast())
    pipeline = compose.Discard("Att1") | MultiLabelM3N()
    assert exact_match(pipeline, stream) > exact_match(MultiLabelM3N(pair_alpha=1e3), stream) + 0.02


def test_a_stronger_lasso_keeps_fewer_pairs():
    counts = []
    for alpha in (0, 0.01, 1):
        model = MultiLabelM3N(pair_alpha=alpha)
        model.learn_many(*zip(*datasets.Yeast().take(500), strict=True))
        counts.append(len(model.pair_scores) // 2)
    assert 91 >= counts[0] > counts[1] > counts[2] == 0


def test_decodes_the_best_set_of_labels():
    rng, model = np.random.default_rng(0), MultiLabelM3N(pair_alpha=0)
    sets = np.array(list(itertools.product([False, True], repeat=5)))
    for labels in sets[rng.choice(32, 6)][rng.integers(6, size=200)].tolist():
        model.learn_one({}, dict(enumerate(labels)))
        table = model._state.export()["biases"]["table"][0]
        scores = sets @ (-table[3:] * model.learning_rate / (1 + np.sqrt(table[0])))
        for (j, k), weight in model.pair_scores.items():
            scores += weight / 2 * (sets[:, j] & sets[:, k])
        chosen = sets.tolist().index(list(model.predict_one({}).values()))
        assert scores[chosen] == pytest.approx(scores.max(), abs=1e-6)


def test_units_and_offsets_of_features_hardly_matter():
    rows = np.random.default_rng(0).normal(size=(1500, 2)).tolist()
    stream = [({"a": 1e6 + 1e3 * a, "b": 1e-8 * b}, {0: a > b, 1: b > 0.5}) for a, b in rows]
    assert exact_match(MultiLabelM3N(), stream) > 0.9


def test_rare_words_are_learned_quickly():
    rng = np.random.default_rng(0)
    topics = rng.integers(4, size=1000).tolist()
    stream = [
        ({(k, j): 1 for j in rng.integers(300, size=10).tolist()}, {c: c == k for c in range(4)})
        for k in topics
    ]
    assert exact_match(MultiLabelM3N(), stream) > 0.7


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("penalty", [None, GroupLasso(1e-3, lambda name: name[-1])])
def test_frames_match_a_loop(library, penalty):
    X, y = map(list, zip(*datasets.Yeast().take(60), strict=True))
    looped, batched = MultiLabelM3N(penalty), MultiLabelM3N(penalty)
    for sample in zip(X, y, strict=True):
        looped.learn_one(*sample)
    batched.learn_many(library.DataFrame(X), library.DataFrame(y))
    assert_same_state(looped, batched)
    answers = batched.predict_many(library.DataFrame(X))
    assert list(answers.columns) == list(y[0])
    assert answers.to_numpy().tolist() == [list(looped.predict_one(x).values()) for x in X]


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ({"p": 2}, "true or false"),
        ({"p": None}, "'p' is missing"),
        (dict.fromkeys(range(513), 1), "512"),
    ],
)
def test_bad_labels_are_refused(y, words):
    model = MultiLabelM3N()
    with pytest.raises(ValueError, match=words):
        model.learn_one({"a": 1}, y)
    assert_same_state(model, MultiLabelM3N())


def held_out_answers(values, flags, n=4000):
    model = MultiLabelM3N()
    model.learn_many(values[:n], [{"on": flag} for flag in flags[:n].tolist()])
    return model, model.predict_many(values[n:])[:, 0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("usual", "rare"), [(40, 20_000), (230, 0)])
def test_far_values_that_decide_the_label_are_believed(usual, rare):
    rng = np.random.default_rng(0)
    flags = rng.random(8000) < 0.01
    values = np.where(flags, rare, usual) * rng.normal(1, 0.013, 8000)
    _, answers = held_out_answers(np.c_[values, rng.normal(size=8000)], flags)
    assert answers[flags[4000:]].mean() >= 0.95
    assert answers[~flags[4000:]].mean() < 0.001


@pytest.mark.parametrize("threshold", [200, 400])
def test_a_monotone_label_stays_on_far_out(threshold):
    amounts = np.random.default_rng(0).lognormal(3.5, 1, (8000, 1))
    model, answers = held_out_answers(amounts, amounts[:, 0] > threshold)
    assert (answers == (amounts[4000:, 0] > threshold)).mean() > 0.99
    assert model.predict_many(np.array([[2e3], [3e3], [1e9]])).all()


@pytest.mark.filterwarnings("ignore:.*-9999")
@pytest.mark.parametrize("fault", [lambda x: np.full_like(x, -9999), lambda x: 1000 * x])
def test_false_values_in_a_feature_do_little_harm(fault):
    rng = np.random.default_rng(0)
    values = rng.normal(50, 5, (12_000, 3))
    flags = values.sum(axis=1) + rng.normal(0, 4, 12_000) > 150
    spoiled = values.copy()
    spoiled[::50, 0] = fault(values[::50, 0])
    clean, dirty = (
        (held_out_answers(v, flags)[1] != flags[4000:]).mean() for v in (values, spoiled)
    )
    assert dirty < 1.08 * clean
