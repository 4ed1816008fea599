"""One file holds it all, and threads, signals and forks leave a whole model."""

import contextlib
import copy
import datetime as dt
import functools
import os
import pickle
import random

import numpy as np
import pytest

import streamlearn
from streamlearn.events import EventClassifier, EventRegressor
from tests.events.logs import ask, counts, orders, run, state_of
from tests.test_interrupts import ctrl_c, python_calls  # noqa: F401
from tests.test_threads import frequent_switches, together  # noqa: F401

BOTH = pytest.mark.parametrize("make", [EventClassifier, EventRegressor])


def new(make):
    return make("at", wait=dt.timedelta(days=2), default=0 if make is EventRegressor else False)


def slow_and_quick(make, n):
    """Some labels are held back, and some rows expire."""
    log = orders(n, numeric=make is EventRegressor)
    return [(row, y, known + dt.timedelta(days=int(y <= 0))) for row, y, known in log]


@BOTH
@pytest.mark.parametrize("cut", [0, 30, 400])
def test_a_saved_model_resumes_exactly_with_its_open_rows(make, cut, tmp_path):
    log, model, coming = slow_and_quick(make, 600), new(make), []
    log = [(row, y, known if known < row["at"] + model.wait else None) for row, y, known in log]
    run(model, log[:cut], coming=coming)
    streamlearn.save(model, tmp_path / "model")
    twins = streamlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    assert all(twin.pending == model.pending for twin in twins)
    assert len(model.pending) >= cut // 20
    answers = [run(one, log[cut:], coming=list(coming), first=cut) for one in (model, *twins)]
    assert answers[0] == answers[1] == answers[2]
    assert state_of(model) == state_of(twins[0]) == state_of(twins[1])


def leaves(table, path=()):
    for name, value in table.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name), value


def spoiled(value, rng):
    if not isinstance(value, np.ndarray):
        return rng.choice([-1, 2**40, 1e300, None, [], [None]])
    if not value.size or rng.random() < 0.3:
        return np.resize(value, (len(value) + 1, *value.shape[1:]))
    value = value.copy()
    value.flat[rng.randrange(value.size)] = rng.choice(
        [0, 100, 255 if value.itemsize < 4 else 2**30]
    )
    return value


@BOTH
def test_a_damaged_state_is_refused_or_is_safe_to_use(make):
    log, model, rng, n_refused = (
        orders(130, numeric=make is EventRegressor),
        make("at"),
        random.Random(0),
        0,
    )
    run(model, log[:110])
    exported = model._state.export()
    for path, value in list(leaves(exported)):
        section = functools.reduce(dict.__getitem__, path[:-1], exported)
        section[path[-1]], twin = spoiled(value, rng), make("at")
        try:
            twin._state.restore(exported)
        except (ValueError, TypeError):
            n_refused += 1
        else:
            for key in list(twin.pending):
                twin.learn_key(key, 1)
            with contextlib.suppress(ValueError, TypeError):  # a column may have changed its kind
                run(twin, log[110:], first=110)
        section[path[-1]] = value
    assert n_refused > 60


@BOTH
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_anywhere_leaves_a_whole_model(make):
    log = orders(150, numeric=make is EventRegressor)
    total = python_calls(functools.partial(run, make("at"), log[:130]))
    for at in np.unique(np.geomspace(3, total - 1, 40).astype(int)):
        model = make("at")
        with contextlib.suppress(KeyboardInterrupt):
            python_calls(functools.partial(run, model, log[:130]), at)
        assert sum(counts(model)) == model._state.ledger.n_asked
        twin = copy.deepcopy(model)
        assert run(model, log[130:], first=130) == run(twin, log[130:], first=130)


@BOTH
def test_threads_lose_no_event_while_others_read_save_and_fork(make, tmp_path):
    log, model = orders(400, numeric=make is EventRegressor), make("at")

    def serve(first):
        for key in range(first, 400, 4):
            ask(model, log[key][0], key=key)
            if key >= 40:
                model.learn_key(key - 40, log[key - 40][1])

    def read():
        streamlearn.save(model, tmp_path / "model")
        model.debug_one(log[0][0])
        assert len(dict(model.pending.items())) <= 44

    def fork():
        if not (child := os.fork()):
            os._exit(not _is_whole(model))
        assert os.waitpid(child, 0)[1] == 0

    together([functools.partial(serve, first) for first in range(4)], [read, fork])
    assert counts(model) == (360, 40)
    assert set(model.pending) == set(range(360, 400))


def _is_whole(model):
    try:
        return sum(counts(copy.deepcopy(model))) == model._state.ledger.n_asked
    except Exception:
        return False
