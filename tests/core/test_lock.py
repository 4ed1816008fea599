import threading

import pytest

from streamlearn._core.lock import Lock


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
