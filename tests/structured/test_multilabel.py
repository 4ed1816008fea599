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
