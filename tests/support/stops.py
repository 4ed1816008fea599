"""Stops learners with real signals, and forks them as they learn, in a process of its own."""

import _thread
import contextlib
import copy
import itertools
import os
import random
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
from river import base

import streamlearn
from tests.support.learners import CASES, answer, learn, learn_many

PATIENCE = 120  # seconds, after which a child has hung


def busy_stream(case):
    """New features arrive all the time, and so do new classes if the learner takes any."""
    samples, model = case.stream(60), case.make()
    if isinstance(model, base.Classifier) and not getattr(model, "taxonomy", None):
        return [(x, i // 2 if i % 2 else y) for i, (x, y) in enumerate(samples)]
    return samples


def assert_learn_alike(model, twin, samples):
    np.testing.assert_equal(*(learn(one, samples)._state.export() for one in (model, twin)))


def stop_once(case, samples, way, verb, delay, path):
    """A timer's handler stops the learner, which is then saved. Says whether it came in time."""
    model, saved = case.make(), path.with_suffix(".handler")

    def handler(*_):
        if way == "saves":
            streamlearn.save(model, saved)
            raise TimeoutError
        if way == "interrupts":
            _thread.interrupt_main()
            return
        raise SystemExit if way == "exits" else TimeoutError

    signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        verb(model, samples)
        if signal.setitimer(signal.ITIMER_REAL, 0)[0]:
            return False
        time.sleep(0.01)  # the handler has run, or is about to
        return False
    except (SystemExit, KeyboardInterrupt, TimeoutError):
        streamlearn.save(model, path)
    if way == "saves":
        learn(streamlearn.load(saved), samples[:3])
    assert_learn_alike(model, streamlearn.load(path), samples[-3:])
    return True


def stop_many(folder, count):
    """Prints how many stops left files that load, and a model that is its own copy."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng, path, left = random.Random(0), Path(folder, "model"), int(count)
    streams = {name: busy_stream(case) for name, case in CASES.items()}
    for name in itertools.cycle(CASES):
        if not left:
            break
        case, samples, verb = CASES[name], streams[name], rng.choice((learn, learn, learn_many))
        way = rng.choice(("exits", "raises", "saves", "interrupts"))
        model, began = case.make(), time.process_time()
        verb(model, samples)
        seconds = time.process_time() - began
        try:
            while not stop_once(case, samples, way, verb, rng.uniform(1e-6, seconds), path):
                seconds = seconds / 2 + 1e-6
        except Exception as error:
            error.add_note(f"{name}, in {verb.__name__}, by a handler that {way}")
            raise
        left -= 1
    print(count)


@contextlib.contextmanager
def repeating(*calls):
    """Each call is made again and again in a thread of its own while the block runs."""
    done, errors = threading.Event(), []

    def repeat(call):
        try:
            while not done.is_set():
                call()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=(call,)) for call in calls]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not errors, errors


def succeeds_in_a_child(work):
    if not (child := os.fork()):
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(PATIENCE)
            work()
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def fork_once(case, delay):
    samples, model = busy_stream(case), case.trained(5)

    def use():
        twin = copy.deepcopy(model)
        assert answer(model, samples[0][0]) == answer(twin, samples[0][0])
        assert_learn_alike(model, twin, samples[:3])

    with repeating(
        lambda: learn_many(model, samples),
        lambda: learn(model, samples[:9]),
        lambda: answer(model, samples[0][0]),
    ):
        time.sleep(delay)
        return succeeds_in_a_child(use)


def fork_many(count):
    """Prints how many children could answer, learn and copy a model that threads were using."""
    sys.setswitchinterval(1e-4)
    rng, cases = random.Random(0), list(CASES.values())
    rng.shuffle(cases)
    chosen = itertools.islice(itertools.cycle(cases), int(count))
    print(sum(fork_once(case, rng.uniform(0, 0.003)) for case in chosen))
