import numpy as np
import pytest
from scipy.special import logsumexp

from streamlearn.inference import best_paths, forward_backward, viterbi
from tests.inference.oracles import all_paths


def problem(seed):
    """Small chains with plain, tied, huge or forbidden scores."""
    rng = np.random.default_rng(seed)
    m = rng.choice([1, 2, 3, 4, 9])
    n = rng.integers(1, 4 if m == 9 else 6)
    pair = [rng.normal(size=shape) * [1, 1, 1000, 30][seed % 4] for shape in ((n, m), (m, m))]
    for scores in pair:
        if seed % 4 == 1:
            scores[:] = scores.round()
        if seed % 3 == 0:
            scores[rng.random(scores.shape) < 0.2] = -np.inf
    return pair


@pytest.mark.parametrize("seed", range(120))
def test_matches_enumeration(seed):
    scores, transitions = problem(seed)
    paths = all_paths(scores, transitions)
    found = best_paths(scores, transitions, 10_000)
    assert [s for _, s in found] == pytest.approx([s for _, s in paths])
    assert {tuple(y): s for y, s in found} == pytest.approx({tuple(y): s for y, s in paths})
    if not paths:
        for function in (viterbi, forward_backward):
            with pytest.raises(ValueError, match="forbidden"):
                function(scores, transitions)
        return
    assert viterbi(scores, transitions) == found[0]
    log_z = logsumexp([s for _, s in paths])
    nodes, edges = np.zeros_like(scores), np.zeros_like(transitions)
    for y, score in paths:
        nodes[range(len(y)), y] += np.exp(score - log_z)
        np.add.at(edges, (y[:-1], y[1:]), np.exp(score - log_z))
    for got, expected in zip(
        forward_backward(scores, transitions), (nodes, edges, log_z), strict=True
    ):
        np.testing.assert_allclose(got, expected, atol=1e-10)


def test_known_labels_are_respected():
    rng = np.random.default_rng(0)
    scores, transitions = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    known = {0: 2, 3: 1}
    paths = [y for y, _ in all_paths(scores, transitions) if (y[0], y[3]) == (2, 1)]
    assert [y for y, _ in best_paths(scores, transitions, 99, known)] == paths
    assert forward_backward(scores, transitions, known)[0][3] == pytest.approx([0, 1, 0])


@pytest.mark.parametrize("size", [1, 20, 1e4, 1e90])
def test_ten_thousand_positions_neither_underflow_nor_overflow(size):
    rng = np.random.default_rng(0)
    scores, transitions = size * rng.normal(size=(10_000, 5)), size * rng.normal(size=(5, 5))
    marginals, counts, log_z = forward_backward(scores, transitions)
    best = best_paths(scores, transitions, 3)[0][1]
    np.testing.assert_allclose(marginals.sum(axis=1), 1)
    assert counts.sum() == pytest.approx(9_999)
    assert best * (1 - 1e-12) <= log_z <= best * (1 + 1e-12) + 10_000 * np.log(5)


def test_an_empty_chain_has_one_labelling():
    assert viterbi(np.zeros((0, 2)), np.eye(2)) == ([], 0)
    assert forward_backward(np.zeros((0, 2)), np.eye(2))[2] == 0


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([[0, np.nan]], np.eye(2)), ValueError, r"scores\[0, 1\] is nan"),
        (([[0, 1]], [[0, np.inf], [0, 0]]), ValueError, r"transitions\[0, 1\]"),
        (([[0, 1]], np.eye(3)), ValueError, "shape"),
        (([["a", "b"]], np.eye(2)), TypeError, "real numbers"),
        (([[0, 1]], np.eye(2), {1: 0}), ValueError, "known position"),
        (([[0, 1]], np.eye(2), {0: 2}), ValueError, "known label"),
    ],
)
def test_bad_input_is_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        viterbi(*arguments)


@pytest.mark.parametrize("gap", [5, 100, 300, 2000])
def test_a_path_that_starts_badly_counts_when_the_others_are_cut_off(gap):
    scores = np.array([[0, -gap], [0, -gap], [0, -gap], [-np.inf, 0]])
    marginals, _, log_z = forward_backward(scores, [[0, -np.inf], [-np.inf, 0]])
    assert marginals == pytest.approx(np.tile([0, 1], (4, 1)))
    assert log_z == pytest.approx(-3 * gap)


def test_too_many_paths_are_refused_only_if_there_are_that_many():
    with pytest.raises(ValueError, match="n is 1000000000, but at most 185185"):
        best_paths(np.zeros((50, 2)), np.zeros((2, 2)), 10**9)
    assert len(best_paths(np.zeros((50, 2)), [[0, 0], [-np.inf, 0]], 10**9)) == 51
