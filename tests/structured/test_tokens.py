"""What a token can be, and the default step that follows its features."""

import numpy as np
import pytest

from benchmarks import sentences
from streamlearn.structured import CRF, M3N, TokenAccuracy, template
from tests.support.contract import assert_same_state


def accuracy(model, X, y):
    metric = TokenAccuracy()
    for x, tags in zip(X, y, strict=True):
        metric.update(tags, model.predict_one(x))
    return metric.get()


def learned(model, X, y):
    model.learn_many(X, y)
    return model


@pytest.mark.parametrize("kind", [list, tuple, np.array, np.float32, lambda v: list(np.float32(v))])
def test_a_list_or_an_array_of_numbers_is_a_vector(kind):
    vectors = [[0.5, -1, 0], [2, 0, np.nan]]
    named = [{"vec": {str(j): v for j, v in enumerate(vector)}} for vector in vectors]
    model = learned(CRF(), [[{"vec": kind(vector)} for vector in vectors]], [["a", "b"]])
    assert_same_state(model, learned(CRF(), [named], [["a", "b"]]))
    assert {template(name) for name in model.selected_features} == {"vec"}


def test_a_token_of_floats_is_a_vector_and_one_of_integers_lists_names():
    x = [[0.5, None, 2], [7, 9], {"v": [None, 3]}, {"ids": {4}}, {"tags": np.array(["t"])}]
    model = learned(CRF(), [x], [list("abcde")])
    assert set(model.selected_features) == {0, 2, 7, 9, "v:1", ("ids", 4), "tags:t"}


def test_a_bad_cell_of_a_vector_is_named():
    with pytest.raises(ValueError, match="'vec:1' of token 0 is inf"):
        CRF().learn_one([{"vec": np.array([1, np.inf])}], ["a"])


def test_generators_and_views_of_dicts_are_read_as_lists():
    X, y = [[["a", "b"], ["c"]], [["c"], ["d"]]], [["p", "q"], ["q", "p"]]
    model, looped = CRF(), CRF()
    model.learn_many((iter([dict.fromkeys(t).keys() for t in x]) for x in X), map(iter, y))
    for x, tags in zip(X, y, strict=True):
        looped.learn_one((token for token in x), iter(tags))
    assert_same_state(model, learned(CRF(), X, y))
    assert_same_state(model, looped)
    assert model.predict_many(map(iter, X)) == y


@pytest.mark.parametrize("k", [1, 4, 25])
def test_the_default_rate_falls_with_the_root_of_the_number_of_features(k):
    X = [[[f"{j}={word}" for j in range(k)] for word in words] for words in ("ab", "ba", "bb")]
    y = [list("AB"), list("BA"), list("BA")]
    paced, fixed = learned(CRF(), X, y), learned(CRF(learning_rate=1.5 / k**0.5), X, y)
    assert paced.predict_proba_one(X[0]) == fixed.predict_proba_one(X[0])


@pytest.mark.parametrize("tagger", [CRF, M3N])
@pytest.mark.parametrize("units", [[1, 1, 1], [1e-6, 1e-6, 1e-6], [1e4, 1e-3, 1e8]])
def test_the_units_of_measurements_hardly_matter(tagger, units):
    X = np.random.default_rng(0).normal(size=(400, 5, 3))
    y = (X[:, :, 0] > X[:, :, 1]).tolist()
    assert accuracy(learned(tagger(), X[:300] * units, y[:300]), X[300:] * units, y[300:]) > 0.96


def test_a_long_vector_of_noise_does_not_drown_a_word():
    rng = np.random.default_rng(0)
    words = rng.integers(60, size=(150, 5))
    X = [[{"word": str(w), "vec": 10 * rng.normal(size=200)} for w in row] for row in words]
    y = (words % 3).tolist()
    assert accuracy(learned(CRF(), X[:100], y[:100]), X[100:], y[100:]) > 0.95


def test_two_features_a_token_learn_english(shared_data):
    """CRFsuite's L-BFGS scores 0.875 on such a sample with its best penalty."""

    def prepared(parsed):
        X = [[[f"w={w.lower()}", f"s={w[-3:].lower()}"] for w, _ in x] for x, _ in parsed]
        return X, [[tag for _, tag in x] for x, _ in parsed]

    X, y = prepared(sentences.english_ewt("train")[::9])
    assert accuracy(learned(CRF(), X * 3, y * 3), *prepared(sentences.english_ewt("dev"))) > 0.87
