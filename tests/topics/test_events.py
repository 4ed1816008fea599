"""Topics keep their meaning or say so, whatever the order of the stream."""

import numpy as np
import pytest

from streamlearn import plot, topics
from tests.topics.corpora import CLASSIFIERS, UNSUPERVISED, as_dicts, build, planted, recovered


def with_a_late_subject(n_before=1200, n_after=800):
    X, shares = planted(4000, n_topics=6, mixing=0.05)
    return np.vstack([X[shares[:, 5] < 0.01][:n_before], X[-n_after:]])


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("burst", [50, 1000])
def test_bursts_of_one_class_do_no_harm(kind, burst):
    (X, shares), (later, truth) = planted(2000, mixing=0.05), planted(500, seed=1, mixing=0.05)
    y = shares.argmax(axis=1)
    places = np.array([np.sum(y[:i] == y[i]) for i in range(len(y))])
    scores = []
    for order in slice(None), np.lexsort([y, places // burst]):
        (model := build(kind, 10)).learn_many(X[order], y[order])
        scores.append(np.mean(model.predict_many(later) == truth.argmax(axis=1)))
    assert scores[1] > scores[0] - 0.04


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_a_late_subject_gets_a_topic_and_an_event(kind):
    (model := build(kind, 8)).learn_many(with_a_late_subject())
    assert recovered(model) == set(range(6))
    topic = next(k for k, words in enumerate(model.top_words(3)) if min(words) >= 100)
    event = [event for event in model.events if event.topic == topic][-1]
    assert event.document >= 1200
    assert event.kind != "join"
    assert sum(word >= 100 for word in event.words) >= 5


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_a_topic_that_loses_its_words_always_has_an_event(kind):
    rng, model = np.random.default_rng(0), build(kind, 3, horizon=100)
    since, n_changes = {}, 0
    for i in range(1500):  # the vocabulary slides on by a word every ten documents
        model.learn_one(dict.fromkeys((i // 10 + rng.integers(30, size=20)).tolist(), 1))
        announced = {event.topic for event in model.events if event.document == i}
        for topic, words in enumerate(model.top_word_probabilities(10)):
            if topic in announced:
                since[topic], n_changes = set(words), n_changes + 1
            assert len(since.get(topic, words) & words.keys()) >= min(len(words), 3)
    assert n_changes > 20


def test_the_list_of_events_is_bounded():
    model = topics.LDA(1, seed=0, horizon=1)
    for i in range(1200):
        model.learn_one(dict.fromkeys(range(10 * i, 10 * i + 10), 5))
    assert [event.document for event in model.events] == list(range(200, 1200))


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_seed_words_hold_a_topic_for_a_subject_that_comes_late(kind):
    model, X = build(kind, 7, seed_words={2: [100, 101]}), with_a_late_subject()
    assert set(model.top_words(2)[2]) == {100, 101}
    model.learn_many(X)
    assert min(model.top_words(8)[2]) >= 100
    assert {event.kind for event in model.events if event.topic == 2} == {"birth"}


@pytest.mark.parametrize("given", [["orbit"], {0: "orbit"}, {0: []}, {5: ["a"]}, {0: [["a"]]}])
def test_bad_seed_words_are_refused(given):
    with pytest.raises(ValueError, match="seed_words"):
        topics.LDA(3, seed_words=given)


def test_the_plot_marks_each_event_where_it_happened():
    model, documents = build(topics.LDA, 8), as_dicts(with_a_late_subject())
    model.learn_many(documents)
    ax = plot.topic_shares(model, documents[1000:], range(8), first_document=1000)
    marks = sorted(x for line in ax.lines for x in line.get_xdata())
    assert marks == [e.document - 1000 for e in model.events if e.document >= 1000] != []
