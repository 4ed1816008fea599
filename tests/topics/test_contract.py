import copy
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from river import feature_extraction, linear_model, metrics
from scipy import sparse

from streamlearn import topics
from tests.support.contract import assert_passes_all_checks, assert_same_state
from tests.topics.corpora import (
    CLASSIFIERS,
    MODELS,
    TOPIC_MODELS,
    as_dicts,
    build,
    planted,
    recovered,
    targets,
    trained,
)


def texts(n):
    X, shares = planted(n, n_topics=2)
    return [" ".join(f"w{i} " * c for i, c in x.items()) for x in as_dicts(X)], shares[:, 0] > 0.5


@pytest.mark.parametrize("kind", MODELS)
def test_checks(kind):
    assert_passes_all_checks(kind())


@pytest.mark.parametrize("kind", MODELS)
def test_evicting_and_forgetting_resume_exactly_however_the_stream_is_cut(kind):
    settings = {} if kind is topics.SAGEClassifier else {"horizon": 20}
    whole, pieces = (build(kind, max_words=60, **settings) for _ in range(2))
    X, shares = planted(500, n_topics=12)
    labels = (shares.argmax(axis=1),) if kind is topics.SAGE else targets(whole, shares)
    whole.learn_many(sparse.csr_array(X), *labels)
    for i, x in enumerate(as_dicts(X)):
        pieces.learn_one(x, *(y[i].item() for y in labels))
        if i % 37 == 0:
            pieces = pickle.loads(pickle.dumps(pieces))
    assert_same_state(whole, pieces)


@pytest.mark.parametrize("kind", MODELS)
def test_an_endless_vocabulary_takes_flat_memory(kind):
    model, sizes = build(kind, max_words=300), []
    for i, (x, shares) in enumerate(zip(as_dicts(planted(1500)[0]), planted(1500)[1], strict=True)):
        y = (target[0].item() for target in targets(model, shares[None]))
        model.learn_one(x | {10_000 + 5 * i + j: 1 for j in range(5)}, *y)
        if i % 500 == 499:
            sizes.append(model._raw_memory_usage)
    assert len(model.vocabulary) <= 300
    assert max(sizes) < 1.1 * min(sizes)
    assert {0, 20, 40, 60, 80} <= set(model.vocabulary)


@pytest.mark.parametrize("kind", TOPIC_MODELS)
def test_odd_documents_have_finite_codes_and_leave_the_topics_usable(kind):
    model = trained(kind, 3000, n_topics=8)
    before = recovered(model)
    odd = [{}, {999: 2}, {3: 1e9, 25: 1}, {3: 1e100, 4: 1e-300}, {7: 5e-324}]
    assert not any(model.transform_one({999: 2}).values())
    for x in odd:
        model.learn_one(x, *([1] if model._supervised else []))
        assert sum(model.transform_one(x).values()) == pytest.approx(1 if x else 0)
        assert np.isfinite(model.log_likelihood(x))
    assert recovered(model) == before


@pytest.mark.parametrize("kind", TOPIC_MODELS)
def test_threads_give_the_codes_of_single_documents(kind):
    model, X = trained(kind), planted(400, seed=1)[0]
    X[7] = 0
    expected = [list(model.transform_one(x).values()) for x in as_dicts(X)]
    for n_threads in (1, 3):
        found = model.transform_many(sparse.csr_matrix(X), n_threads=n_threads)
        np.testing.assert_array_equal(found, expected)


def test_concurrent_learning_loses_no_document():
    model, documents = build(topics.STC), as_dicts(planted(300)[0])

    def work():
        for x in documents:
            model.learn_one(x)
            model.transform_one(x)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert model._state.export()["dictionary"]["n_documents"] == 1200


@pytest.mark.parametrize("counter", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
@pytest.mark.parametrize("kind", [topics.STC, topics.SAGE, topics.MedLDAClassifier])
def test_topics_feed_a_classifier_in_a_pipeline(counter, kind):
    documents, y = texts(400)
    single = counter() | build(kind, 4) | linear_model.LogisticRegression()
    batched, accuracy = single.clone(), metrics.Accuracy()
    for text, label in zip(documents[:300], y, strict=False):
        single.learn_one(text, bool(label))
    for start in range(0, 300, 20):
        batched.learn_many(
            pd.Series(documents[start : start + 20]), pd.Series(y[start : start + 20])
        )
    for text, label in zip(documents[300:], y[300:], strict=True):
        accuracy.update(label, single.predict_one(text))
    assert accuracy.get() > 0.9
    assert (batched.predict_many(pd.Series(documents[300:])) == y[300:]).mean() > 0.85


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_supervised_model_both_predicts_and_transforms_as_the_last_step(kind):
    documents, y = texts(200)
    single = feature_extraction.BagOfWords() | build(kind, 4)
    batched = single.clone()
    for text, label in zip(documents, y.tolist(), strict=True):
        single.learn_one(text, label)
    batched.learn_many(pd.Series(documents), pd.Series(y))
    assert (batched.predict_many(pd.Series(documents)) == y).mean() > 0.9
    shares = batched.transform_many(pd.Series(documents[:3], index=[7, 8, 9]))
    assert shares.loc[8].to_dict() == pytest.approx(single.transform_one(documents[1]))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (topics.LDA, "n_topics", 0),
        (topics.LDA, "alpha", 0),
        (topics.LDA, "horizon", -1),
        (topics.LDA, "weighting", "idf"),
        (topics.LDA, "seed", "one"),
        (topics.STC, "document_penalty", -1),
        (topics.STC, "coupling", np.nan),
        (topics.STC, "max_active", 0),
        (topics.SAGE, "penalty", 0),
        (topics.SAGEClassifier, "max_words", 0),
        (topics.MedSTCClassifier, "C", 0),
        (topics.MedLDARegressor, "form", "half"),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


def leaves(exported, path=()):
    for name, value in exported.items():
        if isinstance(value, dict):
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name), value


@pytest.mark.parametrize("kind", MODELS)
def test_every_damaged_field_is_refused(kind):
    model = trained(kind, 50)
    exported = model._state.export()
    for path, value in leaves(exported):
        damages = [None, -2, np.inf]
        if isinstance(value, np.ndarray) and value.size:
            impossible = {"i": -2, "u": 255, "f": np.nan}[value.dtype.kind]
            damages += [value[1:], np.full_like(value, impossible)]
        for damage in damages[value is None :]:
            section = damaged = copy.deepcopy(exported)
            for name in path[:-1]:
                section = section[name]
            section[path[-1]] = damage
            with pytest.raises(ValueError, match="damaged"):
                model.clone()._state.restore(damaged)
