"""Fuzzing of the loader. Each damaged file is refused, or gives a model that works.

Most of the files get a valid checksum after the damage, so that it reaches the checks behind.
"""

import collections
import contextlib
import copy
import faulthandler
import math
import os
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import streamlearn
from tests.persist.surgery import opened, resealed, sealed
from tests.support import processes
from tests.support.effort import effort
from tests.support.learners import CASES, answer, learn

INTEGERS = (0, 1, 2, -1, 3, 1000, 10**4, 2**20, 2**31 - 1, 2**31, -(2**31), 2**62, 2**64)
REALS = (0.0, -1.0, 1e-320, 1e-200, 1e30, 1e200, -1e308, math.inf, math.nan)
OTHERS = (None, True, False, "", "l2", [], {}, [[]], {"$tuple": []}, {"$float": ["nan"]})
SECONDS_A_FILE, MEMORY = 30, 1 << 30


def damage_bytes(data, rng):
    at, length = rng.randrange(len(data)), rng.choice((1, 1, 2, 8, 500))
    middle = rng.choice((b"", bytes(length), rng.randbytes(length), data[at : at + length] * 2))
    damaged = rng.choice((data[:at], data[:at] + middle + data[at + length :]))
    return resealed(damaged) if rng.random() < 0.5 else damaged


def places(node):
    """Every (container, key) below a node of the manifest, with few from each long list."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 2)):
        yield node, key
        if isinstance(node[key], dict | list) and key != "$array":
            yield from places(node[key])


def damage_value(manifest, rng):
    node, key = rng.choice(list(places(rng.choice([manifest] * 3 + [manifest["parameters"]]))))
    value = node[key]
    if key == "parameters" or rng.random() < 0.05:
        node[key] = {"renamed": 1} if key == "parameters" else rng.choice(INTEGERS + OTHERS)
    elif type(value) is int:
        node[key] = rng.choice((*INTEGERS, value + 1, value - 1, 2 * value))
    elif type(value) is float:
        node[key] = rng.choice(REALS)
    elif type(value) is bool:
        node[key] = not value
    elif type(value) is list:
        node[key] = rng.choice((value[1:], value + value[:1], value[::-1], [*value, "new"], []))
    else:
        node[key] = copy.deepcopy(rng.choice(INTEGERS + OTHERS))


def damage_array(manifest, arrays, rng):
    entries = [node[key] for node, key in places(manifest) if key == "$array"]
    entry = rng.choice(entries)
    array = arrays[entry[0]]
    if array.size and rng.random() < 0.75:
        values = REALS if array.dtype.kind == "f" else (*INTEGERS[:-1], array.max().item() + 1)
        where = rng.choice((0, -1, slice(None), rng.randrange(array.size)))
        array = array.copy()
        with np.errstate(all="ignore"):
            array.reshape(-1)[where] = np.array(rng.choice(values)).astype(array.dtype)
    else:
        vast = np.zeros((2**31 - 1, 0), array.dtype)
        options = (array[1:], array[:0], array[..., 1:], array[::-1], array.T, array[None], vast)
        array = rng.choice((*options, vast.T, np.concatenate([array, array]), array != 0))
    arrays[entry[0]] = np.ascontiguousarray(array)
    entry[1:] = array.dtype.str, list(array.shape)


def damaged(data, parts, rng):
    if (chance := rng.random()) < 0.2:
        return damage_bytes(data, rng)
    manifest, arrays = copy.deepcopy(parts[0]), dict(parts[1])
    if chance < 0.6:
        damage_array(manifest, arrays, rng)
    else:
        damage_value(manifest, rng)
    return sealed(manifest, arrays)


def try_file(path, samples):
    try:
        model = streamlearn.load(path)
    except ValueError as error:
        # In the checked build, this is a read or write out of bounds.
        assert "Out of bounds on buffer" not in str(error), error
        return "refused"
    for sample in samples:
        with contextlib.suppress(ValueError, TypeError):  # a changed setting may refuse the sample
            answer(model, sample[0])
            learn(model, [sample])
    model.__getstate__()
    return "loaded"


def abort(unraisable):
    sys.__unraisablehook__(unraisable)
    os._exit(1)


def cap_memory():
    import resource

    if "libasan" not in os.environ.get("LD_PRELOAD", ""):  # which has a cap of its own
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY, used + MEMORY))


def fuzz(folder, count):
    """Prints the outcomes. After a crash, the file that caused it is the one in the folder."""
    outcomes = collections.Counter()
    warnings.simplefilter("ignore", RuntimeWarning)
    sys.unraisablehook = abort  # how the checked build reports a bad index in a kernel
    cap_memory()
    for name, case in CASES.items():
        path, rng = Path(folder, name), random.Random(name)
        streamlearn.save(case.trained(70), path)
        data, samples = path.read_bytes(), case.stream(12, start=70)
        parts = opened(data)
        for _ in range(math.ceil(int(count) / len(CASES))):
            path.write_bytes(damaged(data, parts, rng))
            faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
            outcomes[try_file(path, samples)] += 1
        path.unlink()
    print(outcomes["refused"], outcomes["loaded"])


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_damaged_files_are_refused_or_work(tmp_path):
    count = effort(1000, 10_000)
    printed = processes.run(fuzz, tmp_path, count, OPENBLAS_NUM_THREADS="1")
    refused, loaded = map(int, printed.split())
    print(f"{refused} refused, {loaded} loaded")
    assert refused + loaded >= count
    assert min(refused, loaded) > count / 20
