"""A saved learner goes on exactly as if it had never stopped."""

import pickle
from pathlib import Path

import pytest

import streamlearn
from streamlearn._core.learner import Learner
from streamlearn.persist._classes import FAMILIES
from tests.support import processes
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, answer, learn

STOPS, END = (0, 1, 97), 260


def resume_all(folder):
    for path in list(Path(folder).iterdir()):
        name, _, stop = path.name.rpartition("@")
        model = learn(streamlearn.load(path), CASES[name].stream(END)[int(stop) :])
        streamlearn.save(model, path)


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """The folder of models that another process finished, and those that never stopped."""
    folder, unstopped = tmp_path_factory.mktemp("models"), {}
    for name, case in CASES.items():
        model = unstopped[name] = case.make()
        for i, sample in enumerate(case.stream(END)):
            if i in STOPS:
                streamlearn.save(model, folder / f"{name}@{i}")
            learn(model, [sample])
    processes.run(resume_all, folder, PYTHONHASHSEED="random")
    return folder, unstopped


def test_the_table_covers_every_public_learner():
    for family in FAMILIES:
        getattr(streamlearn, family)
    assert {type(case.make()) for case in CASES.values()} == set(Learner._registry.values())


@pytest.mark.parametrize("name", CASES)
def test_a_new_process_resumes_bit_for_bit(name, resumed):
    folder, unstopped = resumed
    for stop in STOPS:
        model = streamlearn.load(folder / f"{name}@{stop}")
        assert type(model) is type(unstopped[name])
        assert repr(model) == repr(unstopped[name])
        assert_same_state(model, unstopped[name])
        for x, _ in CASES[name].stream(5, seed=1):
            assert answer(model, x) == answer(unstopped[name], x)


@pytest.mark.parametrize("name", CASES)
def test_pickle_and_files_carry_the_same_state(name, tmp_path):
    model = CASES[name].trained(50)
    streamlearn.save(model, tmp_path / "model")
    streamlearn.save(pickle.loads(pickle.dumps(model)), tmp_path / "pickled")
    streamlearn.save(streamlearn.load(tmp_path / "model"), tmp_path / "loaded")
    assert len({path.read_bytes() for path in tmp_path.iterdir()}) == 1
