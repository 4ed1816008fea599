"""A child that is forked while other threads use a model."""

import os
import threading

import pytest

from streamlearn._core.lock import Lock
from tests.support import processes, stops
from tests.support.effort import effort

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]


def test_every_child_has_a_whole_model():
    count = effort(12, 500)
    assert int(processes.run(stops.fork_many, count)) == count


def holding(lock, work):
    """A thread that has taken the lock, and does the work before it lets go."""
    inside = threading.Event()

    def hold():
        with lock:
            inside.set()
            work()

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    return thread


def test_a_fork_waits_for_a_step_that_needs_a_second_lock():
    lock, second, steps = Lock(), Lock(), []

    def step():
        threading.Event().wait(0.05)
        with second:
            steps.append("done")

    def look():
        with lock, second:
            assert steps == ["done"]

    thread = holding(lock, step)
    assert stops.succeeds_in_a_child(look)
    thread.join()


def test_a_fork_from_inside_a_call_refuses_only_the_models_that_it_tore():
    mine, written, read, forked = Lock(), Lock(), Lock(), threading.Event()

    def look():
        with read, mine.reentrant, pytest.raises(RuntimeError, match="forked from inside"), written:
            pass

    threads = [holding(written, forked.wait), holding(read.shared, forked.wait)]
    with mine:
        succeeded = stops.succeeds_in_a_child(look)
    forked.set()
    for thread in threads:
        thread.join()
    assert succeeded
