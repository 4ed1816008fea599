import numpy as np
import pytest
from scipy.special import logsumexp

from streamlearn.inference import spanning_tree, tree_marginals
from tests.inference.oracles import all_trees, is_tree


@pytest.mark.parametrize("single_root", [True, False])
@pytest.mark.parametrize("n", range(1, 7))
def test_matches_enumeration(n, single_root):
    trees, words = all_trees(n, single_root), np.arange(1, n + 1)
    for seed in range(60):
        rng = np.random.default_rng(seed)
        scores = rng.normal(size=(n + 1, n + 1)) * [1, 1, 1000, 30][seed % 4]
        if seed % 4 == 1:
            scores = scores.round()
        if seed % 3 == 0:
            scores[rng.random(scores.shape) < 0.5] = -np.inf
        totals = scores[trees, words].sum(axis=1)
        if totals.max() == -np.inf:
            for function in (spanning_tree, tree_marginals):
                with pytest.raises(ValueError, match="no tree"):
                    function(scores, single_root)
            continue
        heads, score = spanning_tree(scores, single_root)
        assert is_tree(heads, single_root)
        assert score == pytest.approx(totals.max())
        expected = np.zeros_like(scores)
        np.add.at(expected, (trees, words), np.exp(totals - logsumexp(totals))[:, None])
        marginals, log_z = tree_marginals(scores, single_root)
        assert log_z == pytest.approx(logsumexp(totals))
        np.testing.assert_allclose(marginals, expected, atol=1e-9)


def test_counts_trees_as_cayley_does():
    assert tree_marginals(np.zeros((41, 41)))[1] == pytest.approx(39 * np.log(40))


def test_deeply_nested_cycles_need_no_stack():
    place = np.arange(1501)
    scores = -np.abs(place[:, None] - place).astype(float)
    assert spanning_tree(scores) == (list(range(1500)), -1500)


def test_no_words_make_an_empty_tree():
    assert spanning_tree([[0]]) == ([], 0)


def test_limits_are_stated():
    with pytest.raises(ValueError, match="limit is 5000"):
        spanning_tree(np.broadcast_to(0.0, (10**6, 10**6)))
    with pytest.raises(ValueError, match="shape"):
        tree_marginals(np.zeros((2, 3)))
