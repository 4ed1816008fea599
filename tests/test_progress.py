import io

import pytest

import streamlearn
from tests.parallel.shards import split
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, learn_many

CASE = CASES["KNNClassifier"]


def last_frames(call):
    """What each bar showed when it ended."""
    screen = io.StringIO()
    with streamlearn.progress(file=screen, bar_format="{n}/{total}"):
        call()
    return [line.split()[-1] for line in screen.getvalue().split("\n") if line]


@pytest.mark.parametrize("name", CASES)
def test_a_batch_has_a_bar_that_changes_nothing(name, capsys):
    model, samples = CASES[name].make(), CASES[name].stream(30)
    twin = learn_many(model.clone(include_attributes=True), samples)
    assert last_frames(lambda: learn_many(model, samples)) == ["30/30"]
    assert_same_state(model, twin)
    assert capsys.readouterr() == ("", "")


def test_parallel_has_one_bar_and_only_when_asked(capsys):
    model, shards = CASE.make(), split(CASE.stream(40))
    assert last_frames(lambda: streamlearn.parallel.learn(model, shards)) == ["4/4"]
    streamlearn.parallel.learn(model, shards)
    assert capsys.readouterr() == ("", "")
    streamlearn.parallel.learn(model, shards, progress=True)
    assert "4/4" in capsys.readouterr().err
