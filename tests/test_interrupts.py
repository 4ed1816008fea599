"""What Ctrl-C leaves behind."""

import contextlib
import copy
import functools
import itertools
import signal
import sys
import threading

import numpy as np
import pytest

import streamlearn
from streamlearn._core import progress
from tests.support.contract import assert_same_state
from tests.support.effort import effort
from tests.support.learners import CASES, answer, learn, learn_many


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell's background jobs start with the signal ignored."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, usual)


def python_calls(work, interrupt_at=None):
    """Count the Python functions that `work` enters, with Ctrl-C pressed as it enters one."""
    calls = itertools.count()

    def watch(frame, event, _):
        if event == "call" and next(calls) == interrupt_at:
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(watch)
    try:
        work()
    finally:
        sys.setprofile(None)
    return next(calls)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", CASES)
def test_ctrl_c_anywhere_in_a_loop_leaves_a_whole_model(name):
    case = CASES[name]
    samples = case.stream(40)
    total = python_calls(functools.partial(learn, case.make(), samples))
    for at in np.unique(np.geomspace(3, total - 1, effort(16, 300)).astype(int)):
        model = case.make()
        with contextlib.suppress(KeyboardInterrupt):
            python_calls(functools.partial(learn, model, samples), at)
        twin = copy.deepcopy(model)
        assert answer(model, samples[0][0]) == answer(twin, samples[0][0])
        assert_same_state(learn(model, samples[:8]), learn(twin, samples[:8]))


@pytest.mark.parametrize("name", CASES)
def test_ctrl_c_stops_a_batch_on_a_row_boundary(name, monkeypatch):
    case, reached = CASES[name], []
    model, samples = case.make(), case.stream(200)
    expected = copy.deepcopy(model)

    def interrupt(bars, done, total, unit):
        if done >= 20:
            reached.append(done)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(progress.Bars, "show", interrupt)
    with streamlearn.progress(), pytest.raises(KeyboardInterrupt):
        learn_many(model, samples)
    assert reached[0] < len(samples)
    learn_many(expected, samples[: reached[0]])
    assert_same_state(learn(model, samples[:9]), learn(expected, samples[:9]))


def test_ctrl_c_stops_parallel_and_its_threads():
    case, workers = CASES["SAGEClassifier"], []

    def endless():
        workers.append(threading.current_thread())
        for i, sample in enumerate(itertools.cycle(case.stream(5))):
            if i == 2000:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            yield sample

    with pytest.raises(KeyboardInterrupt):
        streamlearn.parallel.learn(case.make(), [endless])
    workers[0].join(30)
    assert not workers[0].is_alive()
