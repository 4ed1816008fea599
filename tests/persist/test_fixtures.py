"""Models that earlier releases saved must open, answer as they did, and go on learning."""

import pickle

import pytest

import streamlearn
from streamlearn._core.learner import FORMAT_VERSION
from streamlearn.persist._classes import FAMILIES
from tests.persist.make_fixtures import FIXTURES, stored_answers
from tests.support.learners import CASES, answer, learn


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_has_a_model_of_each_family(version):
    models = map(streamlearn.load, FIXTURES.glob(f"format{version}/*.model"))
    assert {type(model).__module__.split(".")[1] for model in models} == set(FAMILIES)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/*.model")), ids=lambda path: path.stem)
def test_a_stored_model_still_works(path):
    model, pairs = streamlearn.load(path), stored_answers(path)
    for x, expected in pairs:
        given = answer(model, x)
        by_token = zip(given, expected, strict=True) if type(given) is list else [(given, expected)]
        for ours, theirs in by_token:
            assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-9)
    before = pickle.dumps(model)
    assert pickle.dumps(learn(model, CASES[path.stem].stream(20, start=60))) != before
