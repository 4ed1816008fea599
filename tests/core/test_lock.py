import contextlib
import os
import signal
import threading

import pytest

from streamlearn._core.lock import Lock
from tests.support.stops import succeeds_in_a_child


def test_readers_hold_the_lock_together():
    lock, all_inside = Lock(), threading.Barrier(4, timeout=30)

    def read():
        with lock.shared:
            all_inside.wait()

    threads = [threading.Thread(target=read) for _ in range(3)]
    for thread in threads:
        thread.start()
    read()
    for thread in threads:
        thread.join()
    assert not all_inside.broken


@pytest.mark.parametrize(("first", "second"), [(True, True), (True, False), (False, True)])
def test_a_writer_is_alone(first, second):
    lock, order = Lock(), []

    def come_second():
        with lock if second else lock.shared:
            order.append("second")

    with lock if first else lock.shared:
        (thread := threading.Thread(target=come_second)).start()
        thread.join(0.05)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_a_thread_that_would_wait_for_itself_is_told_so():
    lock = Lock()
    with lock.shared, pytest.raises(RuntimeError, match="inside one of its own calls"), lock:
        pass
    with lock:
        pass


def test_a_reentrant_visit_leaves_the_lock_held():
    lock, order = Lock(), []

    def read():
        with lock.shared:
            order.append("reader")

    with lock:
        with lock.reentrant:
            pass
        (thread := threading.Thread(target=read)).start()
        thread.join(0.05)
        order.append("writer")
    thread.join()
    assert order == ["writer", "reader"]


@contextlib.contextmanager
def held_by_another_thread(lock):
    """Yields a test of whether it still is. It lets go at the block's end, or after 20 s."""
    inside, done = threading.Event(), threading.Event()

    def hold():
        with lock:
            inside.set()
            done.wait(20)
            inside.clear()

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    try:
        yield inside.is_set
    finally:
        done.set()
        thread.join()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_a_signal_does_not_wait_for_the_lock():
    def handler(*_):
        raise TimeoutError

    lock, usual = Lock(), signal.signal(signal.SIGUSR1, handler)
    with held_by_another_thread(lock) as is_held:
        threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGUSR1)).start()
        with pytest.raises(TimeoutError), lock:
            pass
        assert is_held()
    signal.signal(signal.SIGUSR1, usual)
    with lock:  # the queue is sound
        pass


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_that_waits_for_one_model_does_not_stop_the_others():
    busy, children = Lock(), []

    def use():
        with busy:
            pass

    forking = threading.Thread(target=lambda: children.append(succeeds_in_a_child(use)))
    with held_by_another_thread(busy) as is_held:
        forking.start()
        forking.join(0.2)
        with Lock():
            assert is_held() and not children
    forking.join()
    assert children == [True]
