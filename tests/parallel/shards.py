"""Shards that other processes can import."""

import functools
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd


def split(samples, n=4):
    size = -(-len(samples) // n)
    return [functools.partial(iter, samples[i : i + size]) for i in range(0, len(samples), size)]


def dying_once(shard, marker):
    """Kills the worker process that first reads it, half-way through."""
    return functools.partial(_die_once, shard, Path(marker), os.getpid())


def _die_once(shard, marker, caller):
    assert os.getpid() != caller
    samples = list(shard())
    yield from samples[: len(samples) // 2]
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    yield from samples[len(samples) // 2 :]


def logged(shard, log):
    """Adds a dot to the file each time that it is read."""
    return functools.partial(_log, shard, Path(log))


def _log(shard, log):
    with log.open("a") as file:
        file.write(".")
    return shard()


def read_part(number, log):
    """Ten rows that each have a class of their own. The log gets the reader's process id."""
    with Path(log).open("a") as file:
        file.write(f"{os.getpid()}\n")
    return pd.DataFrame({"a": 1.0, "y": np.arange(10 * number, 10 * number + 10)})


def with_random_key(frame):
    return frame.assign(key=np.random.default_rng().random(len(frame)))


def dying_once_on(frame, marker, number, partition_info):
    """Kills the worker process that first computes this partition."""
    if partition_info["number"] == number and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return frame
