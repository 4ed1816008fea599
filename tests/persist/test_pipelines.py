"""Pipelines in model files, and the flag that lets a pickle in."""

import enum

import pytest
from river import compose, feature_extraction, preprocessing

import streamlearn
from streamlearn.linear_model import SparseClassifier
from streamlearn.metric_learning import MDML, KNNClassifier
from streamlearn.structured import CRF, token_features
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


TEXTS = [
    ({"id": i, "text": f"Café no {i % 7} is {'good' if i % 3 else 'bad'}"}, i % 3)
    for i in range(40)
]


@pytest.mark.parametrize(
    "steps",
    [
        lambda: feature_extraction.BagOfWords(on="text", ngram_range=(1, 2), stop_words={"is"}),
        lambda: feature_extraction.TFIDF(on="text") | compose.Prefixer("a") | compose.Suffixer("z"),
        lambda: feature_extraction.BagOfWords(on="text") | preprocessing.FeatureHasher(50),
        lambda: compose.Discard("id") + (compose.Select("id") | compose.Renamer({"id": "n"})),
    ],
)
def test_rivers_steps_for_text_and_columns_need_no_pickle(steps, tmp_path):
    streamlearn.save(model := learn(steps() | KNNClassifier(), TEXTS[:20]), tmp_path / "model")
    twin = learn(streamlearn.load(tmp_path / "model"), TEXTS[20:])
    learn(model, TEXTS[20:])
    for x, _ in TEXTS:
        assert twin.predict_proba_one(x) == model.predict_proba_one(x)


def test_token_features_need_no_pickle(tmp_path):
    model = compose.FuncTransformer(token_features) | CRF()
    streamlearn.save(learn(model, [(["Ada", "runs"], ["PER", "O"])] * 3), tmp_path / "model")
    assert streamlearn.load(tmp_path / "model").predict_one(["Ada", "sings"]) == ["PER", "O"]


def test_a_text_step_that_the_user_has_extended_is_not_saved_without_its_stage(tmp_path):
    words = feature_extraction.BagOfWords()
    words.processing_steps.append(sorted)
    with pytest.raises(TypeError, match=r"BagOfWords.*allow_pickle=True"):
        streamlearn.save(words | KNNClassifier(), tmp_path / "model")


def test_the_flag_takes_any_steps(tmp_path):
    model = compose.Discard("w0") | doubled | preprocessing.MaxAbsScaler() | KNNClassifier()
    with pytest.raises(TypeError, match=r"function.*allow_pickle=True"):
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
