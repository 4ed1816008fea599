"""Pipelines in model files, and the flag that lets a pickle in."""

import enum

import pytest
from river import compose, preprocessing

import streamlearn
from streamlearn.linear_model import SparseClassifier
from streamlearn.metric_learning import MDML, KNNClassifier
from streamlearn.topics import LDA, STC
from tests.persist.surgery import opened, sealed
from tests.support.learners import CASES, answer, learn

SAMPLES = CASES["LDA"].stream(90)
UNPICKLED = []


class Size(enum.Enum):
    SMALL = 1


class Witness(preprocessing.StandardScaler):
    def __setstate__(self, state):
        UNPICKLED.append(self)
        super().__setstate__(state)


def doubled(x):
    return {name: 2 * value for name, value in x.items()}


def assert_resumes(model, path, **flag):
    streamlearn.save(learn(model, SAMPLES[:50]), path, **flag)
    twin = streamlearn.load(path, **flag)
    assert list(twin.steps) == list(model.steps)
    assert [type(step) for step in twin.steps.values()] == list(map(type, model.steps.values()))
    for copy in model, twin:
        learn(copy, SAMPLES[50:80])
    assert [answer(twin, x) for x, _ in SAMPLES] == [answer(model, x) for x, _ in SAMPLES]


@pytest.mark.parametrize(
    "make",
    [
        lambda: MDML(n_components=3) | KNNClassifier(),
        lambda: compose.Pipeline(("codes", STC(3)), MDML(), MDML(), ("vote", SparseClassifier())),
        lambda: ((LDA(2) | MDML()) + STC(4)) | SparseClassifier(),
    ],
)
def test_a_pipeline_of_our_learners_needs_no_pickle(make, tmp_path):
    assert_resumes(model := make(), tmp_path / "plain")
    streamlearn.save(model, tmp_path / "allowed", allow_pickle=True)
    assert str(streamlearn.load(tmp_path / "allowed")) == str(model)


def test_the_flag_takes_any_steps(tmp_path):
    model = compose.Discard("w0") | doubled | preprocessing.MaxAbsScaler() | KNNClassifier()
    with pytest.raises(TypeError, match=r"step 'Discard'.*allow_pickle=True"):
        streamlearn.save(model, tmp_path / "model")
    assert_resumes(model, tmp_path / "model", allow_pickle=True)


def test_the_flag_keeps_odd_labels_attributes_and_shared_steps(tmp_path):
    def again(model):
        streamlearn.save(model, tmp_path / "model", allow_pickle=True)
        return streamlearn.load(tmp_path / "model", allow_pickle=True)

    assert again(learn(KNNClassifier(), [({"a": 1}, Size.SMALL)])).predict_one({}) is Size.SMALL
    metric = MDML()
    twin = again(compose.Pipeline(metric, metric))
    assert twin[0] is twin[1]
    metric.version = 7
    assert again(metric | KNNClassifier())[0].version == 7


def test_no_pickle_is_opened_without_the_flag_or_a_good_checksum(tmp_path):
    path = tmp_path / "model"
    streamlearn.save(Witness() | KNNClassifier(), path, allow_pickle=True)
    good = path.read_bytes()
    UNPICKLED.clear()
    with pytest.raises(ValueError, match=r"holds a pickle.*allow_pickle=True"):
        streamlearn.load(path)
    manifest, arrays = opened(good)
    step = {"name": "scaler", "pickle": manifest.pop("pickle")}
    path.write_bytes(sealed(manifest | {"class": "compose.Pipeline", "steps": [step]}, arrays))
    with pytest.raises(ValueError, match="damaged"):
        streamlearn.load(path)
    path.write_bytes(good.replace(b"with_std", b"with_stx"))
    with pytest.raises(ValueError, match="altered"):
        streamlearn.load(path, allow_pickle=True)
    assert not UNPICKLED
    path.write_bytes(good)
    assert [streamlearn.load(path, allow_pickle=True)[0]] == UNPICKLED


def test_a_file_cannot_set_attributes(tmp_path):
    streamlearn.save(KNNClassifier(), path := tmp_path / "model")
    manifest, arrays = opened(path.read_bytes())
    path.write_bytes(sealed(manifest | {"attributes": {"predict_one": 1}}, arrays))
    assert "predict_one" not in vars(streamlearn.load(path))
