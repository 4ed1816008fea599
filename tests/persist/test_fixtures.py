"""Models that earlier releases saved must open, answer as they did, and go on learning."""

import pickle

import pytest

import streamlearn
from streamlearn._core.learner import Learner
from tests.persist.make_fixtures import FIXTURES, STORED, stored_answers
from tests.support.learners import answer, learn
from tests.support.release import released_names

PATHS = sorted([*FIXTURES.glob("*/*.model"), *FIXTURES.glob("*/*.pickle")])


def opened(path):
    return streamlearn.load(path) if path.suffix == ".model" else pickle.loads(path.read_bytes())


def short(path):
    return f"{path.parent.name}/{path.name}"


def leaves(value, place=()):
    """Each number or label of a nested answer, with its place."""
    if not isinstance(value, dict | list):
        yield place, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*place, key))


@pytest.mark.parametrize("suffix", ["model", "pickle"])
def test_every_released_learner_is_stored(suffix):
    stored = {type(opened(path)).__name__ for path in FIXTURES.glob(f"format1/*.{suffix}")}
    learners = [name for name in Learner._registry if name in released_names()]
    assert len(learners) == 26
    assert stored >= {name.partition(".")[2] for name in learners}


@pytest.mark.parametrize("path", PATHS, ids=short)
def test_a_stored_model_answers_as_it_did(path):
    model = opened(path)
    for x, expected in stored_answers(path):
        given = dict(leaves(answer(model, x)))
        assert given == {
            place: pytest.approx(leaf, rel=1e-6, abs=1e-9) if isinstance(leaf, float) else leaf
            for place, leaf in leaves(expected)
        }


@pytest.mark.parametrize("path", PATHS, ids=short)
def test_a_stored_model_learns_on_and_is_saved_again(path, tmp_path):
    case, model = STORED[path.stem], opened(path)
    before = pickle.dumps(model)
    learn(model, case.stream(40, seed=2, start=120))
    again = tmp_path / path.name
    if path.suffix == ".model":
        streamlearn.save(model, again)
    else:
        again.write_bytes(pickle.dumps(model))
    assert pickle.dumps(model) != before
    twin, later = opened(again), case.stream(20, seed=3, start=160)
    for copy in (model, twin):
        learn(copy, later[:15])
    assert [answer(twin, x) for x, _ in later] == [answer(model, x) for x, _ in later]
