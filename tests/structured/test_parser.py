import copy

import numpy as np
import pytest
from river import evaluate

from benchmarks import sentences
from streamlearn.structured import DependencyParser, TokenAccuracy
from tests.inference.oracles import all_trees, is_tree
from tests.support.contract import assert_same_state


@pytest.mark.parametrize("order", [1, 2])
def test_can_learn_every_tree_of_four_words(order):
    x = [(word, word) for word in "abcd"]
    for heads in all_trees(4):
        parser = DependencyParser(order)
        parser.learn_many([x] * 5, [heads] * 5)
        assert parser.predict_one(x) == heads.tolist()


@pytest.mark.parametrize("order", [1, 2])
def test_learns_a_grammar_under_progressive_validation(order):
    stream = sentences.generated(200)
    assert (
        evaluate.progressive_val_score(stream, DependencyParser(order), TokenAccuracy()).get()
        > 0.97
    )


@pytest.mark.parametrize("order", [1, 2])
def test_answers_are_trees_even_after_noise(order):
    rng, parser = np.random.default_rng(0), DependencyParser(order)
    for n in rng.integers(1, 25, 100):
        x, shuffled, heads = rng.integers(4, size=(n, 2)), rng.permutation(n), np.zeros(n)
        for i in range(1, n):
            heads[shuffled[i]] = shuffled[rng.integers(i)] + 1
        parser.learn_one(x, heads)
        assert is_tree(parser.predict_one(x[::-1]))


@pytest.mark.parametrize(("order", "share"), [(1, 1), (2, 0.75)])
def test_finds_the_best_of_all_trees(order, share):
    """Weights are kept so small that no arc is pruned. The relaxation is tight 9 times in 10."""
    rng, trees = np.random.default_rng(0), all_trees(5).tolist()
    parser, found = DependencyParser(order, learning_rate=0.004), []
    for choice in rng.integers(len(trees), size=30):
        parser.learn_one(rng.integers(2, size=(5, 2)), trees[choice])
    for _ in range(20):
        x = [(str(word), str(tag)) for word, tag in rng.integers(2, size=(5, 2))]
        best = max(parser.score_tree(x, heads) for heads in trees)
        found.append(parser.score_tree(x, parser.predict_one(x)) > best - 1e-4)
    assert np.mean(found) >= share


@pytest.mark.parametrize("order", [1, 2])
def test_the_length_limit(order):
    parser = DependencyParser(order)
    parser.learn_many(*zip(*sentences.generated(20), strict=True))
    x = [pair for x, _ in sentences.generated(70) for pair in x]
    assert is_tree(parser.predict_one(x[:500]))
    with pytest.raises(ValueError, match="501 words, and the parser's limit is 500"):
        parser.predict_one(x[:501])


@pytest.mark.parametrize("order", [1, 2])
def test_scores_are_the_mean_of_those_of_the_steps(order):
    samples, parser, scores = sentences.generated(12), DependencyParser(order), []
    for sample in samples:
        parser.learn_one(*sample)
        exported, latest = parser._state.export(), parser.clone()
        exported["weights"]["lags"][:] = 0
        latest._state.restore(exported)
        scores.append(latest.score_tree(*samples[-1]))
    mean = np.average(scores, weights=2 * np.arange(len(scores)) + 1)
    assert parser.score_tree(*samples[-1]) == pytest.approx(mean, rel=1e-5)
    assert mean != pytest.approx(scores[-1], rel=1e-3)


def test_memory_stays_under_the_cap():
    parser, metric = DependencyParser(max_features=3000), TokenAccuracy()
    assert evaluate.progressive_val_score(sentences.generated(300), parser, metric).get() > 0.95
    assert len(parser._state.export()["weights"]["keys"]) == 3000


def test_second_order_beats_first_on_english(shared_data):
    train, test = sentences.english_ewt("train")[::24], sentences.english_ewt("dev")[::4]
    scores = []
    for parser in (DependencyParser(1), DependencyParser(2)):
        parser.learn_many(*zip(*train, strict=True))
        metric = TokenAccuracy()
        for x, y in test:
            metric.update(y, parser.predict_one(x))
        scores.append(metric.get())
    assert 0.7 < scores[0] < scores[1] - 0.005


def with_labels(x, heads):
    """The label of a noun needs its place in the tree: it has the same words and tags anywhere."""
    nouns = {(True, True): "nsubj", (True, False): "obj"}
    return [
        (head, nouns.get((x[head - 1][1] == "VERB", at < head), "nmod") if tag == "NOUN" else tag)
        for at, ((_, tag), head) in enumerate(zip(x, heads, strict=True), 1)
    ]


@pytest.mark.parametrize("order", [1, 2])
def test_labels_are_learned_and_leave_the_heads_as_they_are(order):
    plain, labelled = DependencyParser(order), DependencyParser(order, labelled=True)
    for x, heads in sentences.generated(60):
        plain.learn_one(x, heads)
        labelled.learn_one(x, with_labels(x, heads))
    for x, heads in sentences.generated(20, seed=1):
        arcs = labelled.predict_one(x)
        assert [head for head, _ in arcs] == plain.predict_one(x) == heads
        assert arcs == with_labels(x, heads)
        others = [[(arcs[0][0], label), *arcs[1:]] for label in labelled.labels]
        assert max(others, key=lambda y: labelled.score_tree(x, y)) == arcs


def test_labels_may_be_unknown_or_integers():
    parser, x = DependencyParser(labelled=True), [("a", "X"), ("b", "Y")]
    parser.learn_one(x, [(0, None), (1, np.nan)])
    assert parser.predict_one(x) == [(0, None), (1, None)]
    parser.learn_many([x] * 3, [[[0, np.int64(1)], [1, "1"]]] * 3)
    assert parser.predict_one(x) == [(0, 1), (1, "1")]


@pytest.mark.parametrize(
    ("labelled", "y", "words"),
    [
        (False, [[(0, "root")]], "set labelled=True"),
        (True, [[(0, "root")], [0]], "position 1 in row 1 is 0"),
        (True, [[(0, 1.5)]], "text or integers"),
        (True, [[(0, label)] for label in range(1025)], "the 1024"),
    ],
)
def test_arcs_of_the_wrong_kind_are_refused(labelled, y, words):
    parser = DependencyParser(labelled=labelled)
    with pytest.raises((TypeError, ValueError), match=words):
        parser.learn_many([[("a", "X")]] * len(y), y)
    assert parser.predict_one([("a", "X")]) is None


def test_a_large_parser_grows_and_evicts_as_its_copy_does():
    """A copy has a table that was built at once, and not moved or thinned a little at a time."""
    rng, parser, twins = np.random.default_rng(0), DependencyParser(max_features=60_000), []
    for i in range(120):
        x = [(str(rng.integers(1000)), str(rng.integers(30))) for _ in range(12)]
        heads = [0, *(int(rng.integers(1, word + 1)) for word in range(1, 12))]
        twins += [copy.deepcopy(parser)] * (i % 30 == 10)
        for model in parser, *twins:
            model.learn_one(x, heads)
    keys = parser._state.export()["weights"]["keys"]
    assert 60_000 >= len(keys) > np.count_nonzero(keys) > 54_000
    for twin in twins:
        assert_same_state(parser, twin)
