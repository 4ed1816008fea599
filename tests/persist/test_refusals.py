"""A cut, altered, foreign or newer file is refused, and the error says which."""

import io
import pickle
import sys
import zipfile

import numpy as np
import pytest

import streamlearn
from tests.persist.surgery import opened, sealed
from tests.support.contract import assert_same_state
from tests.support.learners import CASES


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    path = tmp_path_factory.mktemp("good") / "model"
    streamlearn.save(CASES["KNNClassifier"].trained(5), path)
    return path.read_bytes()


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "model").write_bytes(data)
        return streamlearn.load(tmp_path / "model")

    return load


def positions(data):
    return [*range(60), *range(60, len(data), 97), *range(len(data) - 110, len(data))]


def test_the_documented_format_is_enough_to_rewrite_a_file(good, load):
    assert_same_state(load(sealed(*opened(good))), load(good))


def test_a_cut_file(good, load):
    for length in positions(good):
        with pytest.raises(ValueError, match="cut short"):
            load(good[:length])


def test_a_flipped_bit(good, load):
    for at in positions(good):
        with pytest.raises(ValueError, match="altered"):
            load(good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :])
    with pytest.raises(ValueError, match="altered"):
        load(good + b"\n")


def test_foreign_files(load):
    arrays = io.BytesIO()
    np.savez(arrays, weights=np.ones(3))
    for data in (b"a,b\n1,2\n", bytes(1000), arrays.getvalue()):
        with pytest.raises(ValueError, match="foreign"):
            load(data)
    with pytest.raises(ValueError, match=r"foreign.*pickle\.load"):
        load(pickle.dumps(CASES["MDML"].make()))


def test_a_newer_file_or_pickle(good, load):
    manifest, arrays = opened(good)
    newer = sealed(manifest | {"format": 99, "state": {"$unknown": []}}, arrays)
    for data in (newer, newer[:-64] + bytes(64)):
        with pytest.raises(ValueError, match="99, from a newer"):
            load(data)
    model = load(good)
    with pytest.raises(ValueError, match="99, from a newer"):
        model.__setstate__(model.__getstate__() | {"format": 99})


@pytest.mark.parametrize("name", ["this.s", "plot.Axes", "metric_learning._KNN", "topics.np"])
def test_only_registered_classes_are_made(name, good, load):
    manifest, arrays = opened(good)
    inner = manifest["parameters"] | {"metric": {"$learner": [name, {}]}}
    for change in ({"class": name}, {"parameters": inner}):
        with pytest.raises(ValueError, match="unknown class"):
            load(sealed(manifest | change, arrays))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ({"$array": [99, "|O", [2]]}, "no valid type"),
        ({"$array": [99, "<f8", [10**12]]}, "declared shape"),
        ({"$array": [99, "<f8", [-1, -2]]}, "declared shape"),
        ([{"$array": [99, "<f8", [2]]}] * 2, "used twice"),
        ({"$numpy": ["V1000000000", 0]}, "not a type of number"),
        ({"$numpy": ["S", 10**12]}, "damaged"),
        ({"$function": ["structured.CRF"]}, "unknown class"),
        ({"$module": ["this"]}, "known kind"),
    ],
)
def test_declared_sizes_and_types_are_checked(value, fault, good, load):
    manifest, arrays = opened(good)
    manifest["state"]["extra"] = value
    with pytest.raises(ValueError, match=fault):
        load(sealed(manifest, arrays | {99: np.ones(2)}))


def test_compressed_members_are_never_expanded(good, load):
    with pytest.raises(ValueError, match="more bytes than it holds"):
        load(sealed(*opened(good), zipfile.ZIP_DEFLATED))


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        streamlearn.load(tmp_path / "absent")
