"""Exact inference on chains and spanning trees."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from streamlearn._core import params
from streamlearn.inference import _chain, _tree
from streamlearn.inference._scores import Array, to_scores

MAX_TREE_WORDS = 5000
MAX_MARGINAL_WORDS = 1000

_NO_PATH = "every labelling of the chain is forbidden"
_NO_TREE = "the arcs that are allowed contain no tree"


def viterbi(
    scores: ArrayLike, transitions: ArrayLike, known: Mapping[int, int] | None = None
) -> tuple[list[int], float]:
    """The best labelling of a chain, and its score.

    Parameters
    ----------
    scores
        `scores[i, k]` is for label k at position i. Here and in `transitions`, -inf forbids.
    transitions
        `transitions[j, k]` is for label j followed by label k.
    known
        `{position: label}` for labels that are already settled.

    Examples
    --------
    >>> from streamlearn.inference import viterbi
    >>> scores, sticky = [[2, 0], [0, 1], [2, 0]], [[1, 0], [0, 1]]
    >>> viterbi(scores, sticky)
    ([0, 0, 0], 6.0)
    >>> viterbi(scores, sticky, known={1: 1})
    ([0, 1, 0], 5.0)
    """
    paths = best_paths(scores, transitions, 1, known)
    if not paths:
        raise ValueError(_NO_PATH)
    return paths[0]


def best_paths(
    scores: ArrayLike, transitions: ArrayLike, n: int, known: Mapping[int, int] | None = None
) -> list[tuple[list[int], float]]:
    """The `n` best (labels, score) pairs, or all that are allowed. Arguments are as for `viterbi`.

    An answer that would hold over about ten million labels is refused.

    Examples
    --------
    >>> from streamlearn.inference import best_paths
    >>> best_paths([[2, 0], [0, 0.5]], [[1, 0], [0, 1]], 3)
    [([0, 0], 3.0), ([0, 1], 2.5), ([1, 1], 1.5)]
    """
    n = params.integer("n", n)
    scores, transitions = _checked_chain(scores, transitions, known)
    return _chain.best_paths(scores, transitions, n) if len(scores) else [([], 0.0)]


def forward_backward(
    scores: ArrayLike, transitions: ArrayLike, known: Mapping[int, int] | None = None
) -> tuple[Array, Array, float]:
    """Marginals of a chain whose labellings have probability exp(score) / Z.

    Arguments are as for `viterbi`. Returns the probability of each label at each position, the
    expected count of each transition, and log Z.

    Examples
    --------
    >>> from streamlearn.inference import forward_backward
    >>> marginals, counts, log_z = forward_backward([[1, 0], [0, 0]], [[2, 0], [0, 2]])
    >>> marginals.round(2)
    array([[0.73, 0.27],
           [0.68, 0.32]])
    """
    scores, transitions = _checked_chain(scores, transitions, known)
    if not len(scores):
        return scores, np.zeros_like(transitions), 0.0
    marginals, counts, log_z = _chain.marginals(scores, transitions)
    if log_z == -math.inf:
        raise ValueError(_NO_PATH)
    return marginals, counts, log_z


def spanning_tree(scores: ArrayLike, single_root: bool = True) -> tuple[list[int], float]:
    """The best dependency tree over up to 5,000 words: the head of each word, and the score.

    Parameters
    ----------
    scores
        `scores[h, m]` is for h as the head of m, with 0 the root and words counted from 1.
        -inf forbids an arc. The diagonal and the first column are ignored.
    single_root
        Whether exactly one word must hang from the root.

    Examples
    --------
    >>> from streamlearn.inference import spanning_tree
    >>> scores = [[0, 5, 4], [0, 0, 1], [0, 3, 0]]
    >>> spanning_tree(scores), spanning_tree(scores, single_root=False)
    (([2, 0], 7.0), ([0, 0], 9.0))
    """
    scores = _checked_arcs(scores, MAX_TREE_WORDS)
    heads = _tree.best_heads(scores, params.flag("single_root", single_root) and len(scores) > 1)
    if heads is None:
        raise ValueError(_NO_TREE)
    return heads, float(scores[heads, range(1, len(scores))].sum())


def tree_marginals(scores: ArrayLike, single_root: bool = True) -> tuple[Array, float]:
    """The probability of each arc when trees have probability exp(score) / Z, and log Z.

    Arguments are as for `spanning_tree`, for up to 1,000 words.

    Examples
    --------
    >>> from streamlearn.inference import tree_marginals
    >>> marginals, log_z = tree_marginals([[0, 5, 4], [0, 0, 1], [0, 3, 0]])
    >>> marginals[0].round(2)
    array([0.  , 0.27, 0.73])
    """
    scores = _checked_arcs(scores, MAX_MARGINAL_WORDS)
    marginals, log_z = _tree.marginals(scores, params.flag("single_root", single_root))
    if log_z == -math.inf:
        raise ValueError(_NO_TREE)
    return marginals, log_z


def _checked_chain(
    scores: ArrayLike, transitions: ArrayLike, known: Mapping[int, int] | None
) -> tuple[Array, Array]:
    scores, transitions = to_scores("scores", scores), to_scores("transitions", transitions)
    if scores.ndim != 2 or not scores.shape[1] or transitions.shape != 2 * scores.shape[1:]:
        raise ValueError(
            "scores must have shape (positions, labels) and transitions (labels, labels), not "
            f"{scores.shape} and {transitions.shape}"
        )
    for position, label in (known or {}).items():
        position = params.integer("a known position", position, 0, len(scores) - 1)
        label = params.integer("a known label", label, 0, len(transitions) - 1)
        scores[position, np.arange(len(transitions)) != label] = -math.inf
    return scores, transitions


def _checked_arcs(scores: ArrayLike, max_words: int) -> Array:
    shape = np.shape(scores)
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"scores must have shape (words + 1, words + 1), not {shape}")
    if shape[0] - 1 > max_words:
        raise ValueError(f"there are {shape[0] - 1} words, and the limit is {max_words}")
    return to_scores("scores", scores)
