"""Whatever stops a save, the file is the old model or the new."""

import ctypes
import errno
import functools
import os
import random
import signal
import stat
import sys
import time
import types
from pathlib import Path

import numpy as np
import pytest
from river import preprocessing

import streamlearn
from streamlearn.metric_learning import KNNClassifier
from tests.support import processes
from tests.support.effort import effort
from tests.support.faults import Stop, at_every_point, points_of
from tests.support.learners import CASES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and limits")


def kill_savers(folder, count):
    """Prints how many savers it had to kill to stop `count` of them with a draft half-written."""
    path, rng, models, versions = Path(folder, "model"), random.Random(0), [], []
    for seed in range(2):
        models.append(model := KNNClassifier(metric="euclidean"))
        model.learn_many(np.random.default_rng(seed).random((300, 100)), [0] * 300)
        streamlearn.save(model, path)
        versions.append(path.read_bytes())
    kills, seen, left = 0, set(), int(count)
    while left or len(seen) < 2:
        ready, announce = os.pipe()
        if not (saver := os.fork()):
            try:
                os.write(announce, b".")
                while True:
                    streamlearn.save(rng.choice(models), path)
            finally:
                os._exit(1)
        os.read(ready, 1)
        time.sleep(rng.uniform(0, 0.03) * (1 + kills / 50))  # a slow build needs longer
        os.kill(saver, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(saver, 0)[1])
        os.close(ready)
        os.close(announce)
        streamlearn.load(path)
        seen.add(versions.index(path.read_bytes()))
        kills += 1
        for draft in path.parent.glob(".model.*.tmp"):
            draft.unlink()
            left = max(left - 1, 0)
    print(kills)


def test_kills_during_saves(tmp_path):
    count = effort(20, 200)
    assert int(processes.run(kill_savers, tmp_path, count, OPENBLAS_NUM_THREADS="1")) >= count


def test_a_full_disk_leaves_the_earlier_file(tmp_path):
    import resource

    path, model = tmp_path / "model", CASES["KNNClassifier"].trained()
    streamlearn.save(CASES["MDML"].make(), path)
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, 100, 5000):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError) as raised:
                streamlearn.save(model, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert raised.value.errno == errno.EFBIG
        assert path.read_bytes() == earlier
        assert list(tmp_path.iterdir()) == [path]


def test_the_whole_file_is_flushed_before_it_is_named_and_the_folder_after(tmp_path, monkeypatch):
    path, flushes = tmp_path / "model", []
    monkeypatch.setattr(os, "fsync", lambda file: flushes.append((os.fstat(file), path.exists())))
    streamlearn.save(CASES["MDML"].make(), path)
    (file, named_before), (folder, named_after) = flushes
    assert (file.st_ino, file.st_size) == (path.stat().st_ino, path.stat().st_size)
    assert folder.st_ino == tmp_path.stat().st_ino
    assert named_after and not named_before


@pytest.mark.parametrize(("fault", "n_plain"), [(None, 0), (errno.ENOTSUP, 2), (errno.EIO, None)])
def test_macos_is_asked_to_empty_the_drives_cache(fault, n_plain, tmp_path, monkeypatch):
    model, full, plain = CASES["MDML"].make(), [], []

    def control(descriptor, command):
        full.append(command)
        if fault:
            raise OSError(fault, os.strerror(fault))

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(sys.modules, "fcntl", types.SimpleNamespace(fcntl=control, F_FULLFSYNC=51))
    monkeypatch.setattr(os, "fsync", plain.append)
    if n_plain is None:
        with pytest.raises(OSError, match=os.strerror(fault)):
            streamlearn.save(model, tmp_path / "model")
        assert not list(tmp_path.iterdir())
    else:
        streamlearn.save(model, tmp_path / "model")
        assert (full, len(plain)) == ([51, 51], n_plain)


def test_windows_is_asked_to_write_the_new_name_through(tmp_path, monkeypatch):
    model, asked = CASES["MDML"].make(), []

    def move(draft, target, flags):
        os.replace(draft, target)
        asked.append(flags)
        return 1

    kernel = types.SimpleNamespace(MoveFileExW=move)
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(ctypes, "WinDLL", lambda *_, **__: kernel, raising=False)
    streamlearn.save(model, tmp_path / "model")
    assert asked == [9]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_model_that_would_not_load_replaces_nothing(tmp_path, monkeypatch):
    path, model = tmp_path / "model", CASES["KNNClassifier"].trained(9)
    streamlearn.save(model, path)
    earlier, torn = path.read_bytes(), model.__getstate__()
    torn["state"] = dict.fromkeys(torn["state"])
    monkeypatch.setattr(KNNClassifier, "__getstate__", lambda _: torn)
    for saved in model, preprocessing.StandardScaler() | model:
        with pytest.raises(ValueError, match=r"(?s)damaged model.*left as it was"):
            streamlearn.save(saved, path, allow_pickle=True)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == earlier


@pytest.mark.parametrize("kind", [Stop, TimeoutError])
def test_an_exception_anywhere_in_a_save_comes_out_and_leaves_a_good_file(kind, tmp_path):
    path, versions = tmp_path / "model", []
    new, old = CASES["SAGEClassifier"].trained(2), CASES["SAGEClassifier"].make()
    for model in new, old:
        streamlearn.save(model, path)
        versions.append(path.read_bytes())
    save = functools.partial(streamlearn.save, new, path)
    for point in list(dict.fromkeys(points_of(save)))[:: effort(3, 1)]:
        path.write_bytes(versions[1])
        with pytest.raises(kind if point.size is None else MemoryError):
            at_every_point(save, point.__eq__, kind)
        assert path.read_bytes() in versions


def test_links_and_permissions_stay(tmp_path):
    path, link = tmp_path / ("m" * 250), tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    streamlearn.save(CASES["MDML"].make(), link)
    assert link.is_symlink()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert streamlearn.load(str(path)).window_size == 40


def test_bad_places_are_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for place, fault in (("", "is a folder"), ("no/model", "no folder"), ("pipe", "not a regular")):
        with pytest.raises(OSError, match=fault):
            streamlearn.save(CASES["MDML"].make(), tmp_path / place)


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root gives files away")
def test_the_owner_stays_when_root_saves(tmp_path):
    streamlearn.save(model := CASES["MDML"].make(), path := tmp_path / "model")
    os.chown(path, 1234, 5678)
    path.chmod(0o640)
    streamlearn.save(model, path)
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == (
        1234,
        5678,
        0o640,
    )
