"""One model under several threads."""

import copy
import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import streamlearn
from tests.support.contract import assert_same_state
from tests.support.effort import effort
from tests.support.learners import CASES, answer, learn, learn_many


@pytest.fixture(autouse=True)
def frequent_switches():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def together(writers, readers=()):
    """Call each writer once, and each reader again and again until the writers are done."""
    gate, done = threading.Barrier(len(writers) + len(readers)), threading.Event()

    def run(call, again):
        gate.wait()
        call()
        while again and not done.is_set():
            call()

    with ThreadPoolExecutor(gate.parties) as pool:
        reading = [pool.submit(run, reader, True) for reader in readers]
        try:
            for future in [pool.submit(run, writer, False) for writer in writers]:
                future.result()
        finally:
            done.set()
        for future in reading:
            future.result()


def readers_of(model, rows, path):
    def save():
        streamlearn.save(model, path)
        streamlearn.load(path)  # which refuses a torn state

    def answer_many():
        for verb in "predict_many", "transform_many", "score_many":
            if hasattr(model, verb):
                return getattr(model, verb)(rows)
        return [answer(model, x) for x in rows]

    return [save, answer_many, lambda: [answer(model, x) for x in rows]]


@pytest.mark.parametrize("name", CASES)
def test_no_update_is_lost(name):
    """Every thread learns the same sample, so each order of the updates has the same result."""
    case, n = CASES[name], effort(40, 1000)
    model, samples = case.trained(60), case.stream(1, seed=1, start=60) * n
    expected = learn(copy.deepcopy(model), samples * 4)
    together([functools.partial(verb, model, samples) for verb in (learn, learn_many) * 2])
    assert_same_state(model, expected)


def test_four_threads_give_the_covariance_form_one_streams_optimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 20)) + np.arange(20)
    y = X @ rng.normal(size=20) + rng.normal(size=4000)
    samples = [(dict(enumerate(x)), target) for x, target in zip(X.tolist(), y, strict=True)]
    model = streamlearn.linear_model.SparseRegressor(streamlearn.penalties.L2(0))
    verbs = enumerate((learn, learn_many) * 2)
    together([functools.partial(verb, model, samples[i::4]) for i, verb in verbs])
    model.solve(tol=1e-12)
    expected = np.linalg.lstsq(np.c_[X, np.ones(4000)], y)[0]
    np.testing.assert_allclose([*model.weights.values(), model.intercept], expected, rtol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_reading_and_saving_do_not_disturb_learning(name, tmp_path):
    case = CASES[name]
    model, samples = case.make(), case.stream(effort(60, 600))
    expected = learn(copy.deepcopy(model), samples)
    readers = readers_of(model, [x for x, _ in samples[::6]], tmp_path / "model")
    together([lambda: learn(model, samples)], readers)
    assert_same_state(model, expected)


@pytest.mark.parametrize("name", CASES)
def test_threads_that_bring_new_names_leave_a_sound_model(name, tmp_path):
    case = CASES[name]
    model, streams = case.make(), [case.stream(effort(40, 400), i, 40 * i) for i in range(4)]
    writers = map(functools.partial, (learn, learn_many) * 2, [model] * 4, streams)
    together(list(writers), readers_of(model, [x for x, _ in streams[3][:9]], tmp_path / "model"))
    twin = copy.deepcopy(model)
    assert_same_state(learn(model, streams[0]), learn(twin, streams[0]))
