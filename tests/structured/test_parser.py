import numpy as np
import pytest
from river import evaluate

from benchmarks import sentences
from streamlearn.structured import DependencyParser, TokenAccuracy
from tests.inference.oracles import all_trees, is_tree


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
