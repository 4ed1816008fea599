"""A tagger learns from a number whatever its level and its unit."""

import functools

import numpy as np
import pytest

from streamlearn import parallel
from streamlearn.penalties import L2, GroupLasso
from streamlearn.structured import CRF, M3N, MaxEnDNet, template


def readings(n, seed, token):
    """Sentences of ten tokens, each labelled by the sign of the z from which `token` makes it."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, 10))
    return [[token(v, rng) for v in row] for row in z.tolist()], (z > 0).tolist()


def accuracy(model, token):
    X, y = readings(100, 1, token)
    return np.mean(np.equal(model.predict_many(X), y))


def trained(model, token):
    model.learn_many(*readings(300, 0, token))
    return model


def fever(z, rng):
    return {"reading": 37 + z / 2}


@pytest.mark.parametrize("kind", [CRF, M3N, MaxEnDNet])
@pytest.mark.parametrize(("level", "unit"), [(37, 0.5), (-1013, 3), (1.7e9, 60), (2, 0.01)])
def test_a_reading_far_from_zero_is_learned_as_a_standardised_one(kind, level, unit):
    def score(level, unit):
        def token(z, rng):
            return {"reading": level + unit * z, "word": str(rng.integers(5))}

        return accuracy(trained(kind(), token), token)

    assert score(level, unit) > score(0, 1) - 0.01 > 0.96


def test_a_vector_far_from_zero():
    def token(z, rng):
        return [500 + z, *rng.normal(100, 5, 3)]

    assert accuracy(trained(CRF(), token), token) > 0.97


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_reading_is_not_a_zero(missing):
    def score(level):
        def token(z, rng):
            return {"reading": missing if rng.random() < 0.4 else level + z}

        return accuracy(trained(CRF(), token), lambda z, rng: {"reading": level + z})

    assert score(37) == pytest.approx(score(0), abs=0.002)
    assert score(37) > 0.97


def test_a_zero_is_a_reading():
    def token(z, rng):
        return {"volts": 0 if z > 0 else rng.normal(230, 3)}

    assert accuracy(trained(CRF(), token), token) == 1


@pytest.mark.parametrize("spread", [0, 0.01])
def test_a_score_that_only_some_tokens_have_still_marks_them(spread):
    def token(z, rng):
        return {"gazetteer": rng.normal(0.9, spread)} if z > 0 else {}

    assert accuracy(trained(CRF(), token), token) == 1


def test_a_reading_that_starts_late():
    model = trained(CRF(), lambda z, rng: ["blank"])
    assert accuracy(trained(model, fever), fever) > 0.97


@pytest.mark.parametrize("penalty", [None, GroupLasso(1e-4, template)])
def test_known_names_may_bring_the_first_numbers(penalty):
    model, names = CRF(penalty), [f"f={i}" for i in range(500)]
    model.learn_one([names, names], ["a", "b"])
    model.learn_one([dict.fromkeys(names, 2.5)], ["a"])
    stored = model._state.export()["weights"]["normalizer"]["measurements"]
    assert stored["table"][:, 1].tolist() == [2.5] * 500


def test_the_weights_and_transitions_give_the_probabilities():
    model, x = trained(CRF(), fever), [{"reading": 37.02}]
    links = model.transitions
    scores = {
        label: 37.02 * weights["reading"] + links[None, label] + links[label, None]
        for label, weights in model.weights.items()
    }
    expected = 1 / (1 + np.exp(scores[False] - scores[True]))
    assert model.predict_proba_one(x)[0][True] == pytest.approx(expected)


@pytest.mark.parametrize("verb", [parallel.learn, parallel.minimize])
def test_shards_agree_on_the_level(verb):
    shards = [functools.partial(zip, *readings(100, seed, fever)) for seed in (2, 3, 4)]
    model = verb(CRF(L2(1e-4)), shards)
    assert accuracy(model, fever) > 0.98
    assert accuracy(trained(model, fever), fever) > 0.98


def spoiled(token, share, fill):
    return lambda z, rng: token(z, rng) | ({"reading": fill} if rng.random() < share else {})


def two_readings(z, rng):
    """Each holds half of the evidence, so that neither may lose its weight."""
    other = rng.normal()
    return {"reading": 37 + (z - other) / 2, "pulse": 70 + 8 * other}


@pytest.mark.parametrize("kind", [CRF, M3N, MaxEnDNet])
@pytest.mark.parametrize("fill", [-9999, 0, 1e30])
def test_fill_values_do_no_harm(kind, fill):
    model = trained(kind(), spoiled(two_readings, 0.02, fill))
    without = trained(kind(), spoiled(two_readings, 0.02, None))
    assert accuracy(model, two_readings) > accuracy(without, two_readings) - 0.015 > 0.93
    lacking = accuracy(without, spoiled(two_readings, 1, None))
    assert accuracy(model, spoiled(two_readings, 1, fill)) > lacking - 0.08


@pytest.mark.parametrize("position", [0, 1, 6])
def test_nor_does_one_in_the_first_sentence(position):
    (X, y), model = readings(300, 0, two_readings), CRF()
    X[0][position]["reading"] = -9999
    model.learn_many(X, y)
    assert (
        accuracy(model, two_readings) > accuracy(trained(CRF(), two_readings), two_readings) - 0.01
    )


def payment(z, rng):
    return {"amount": rng.normal(20_000, 3000) if z > 2.3 else rng.normal(40, 10)}


@pytest.mark.parametrize("kind", [CRF, M3N, MaxEnDNet])
@pytest.mark.parametrize("n_shards", [1, 3])
def test_far_values_that_mean_something_are_learned(kind, n_shards):
    X, _ = readings(600, 0, payment)
    y = [[token["amount"] > 1000 for token in x] for x in X]
    shards = [functools.partial(zip, X[i::n_shards], y[i::n_shards]) for i in range(n_shards)]
    model = parallel.learn(kind(), shards)
    amounts = [{"amount": amount} for amount in (40, 70, 15_000, 10, 1e6)]
    assert model.predict_one(amounts) == [False, False, True, False, True]


def test_a_far_value_never_met_keeps_its_side():
    model = trained(CRF(), fever)
    assert model.predict_one([{"reading": 3000}, {"reading": -3000}]) == [True, False]


def test_evicted_readings_give_up_their_places():
    model, rng = CRF(max_features=50), np.random.default_rng(0)
    for i in range(1500):
        model.learn_one([{f"passing{i}": rng.normal()}], [i % 2 == 0])
    assert accuracy(trained(model, spoiled(fever, 0.02, -9999)), fever) > 0.97
