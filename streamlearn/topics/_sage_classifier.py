"""Sparse additive class models."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import params, values
from streamlearn.topics import _merging
from streamlearn.topics._base import SATURATION, Counts
from streamlearn.topics._describe import ranking
from streamlearn.topics._kernels import ClassCounts
from streamlearn.topics._supervised import _DocumentClassifier

_LARGEST_WEIGHT = 1e15


class SAGEClassifier(_DocumentClassifier):
    """A generative classifier whose classes are sparse deviations from the background.

    This is SAGE (Eisenstein, Ahmed and Xing, 2011) with a lasso penalty. With b the corpus's word
    frequencies, a class with counts c that total M has the eta that minimises::

        -c . eta + M log sum_i b_i exp(eta_i) + penalty |eta|_1

    The counts are sufficient, so the model is always the batch optimum of all that it has seen.
    Learning only counts. The first prediction after it refits, in time proportional to words
    times classes.

    Parameters
    ----------
    penalty
        A word deviates only where its count is further than this from what the background
        expects. It can be changed at any time.
    weighting
        "counts" or "log", as in `LDA`.
    max_words
        The cap on the vocabulary. At the cap, the rarest tenth of the words go.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.SAGEClassifier()
    >>> for _ in range(10):
    ...     model.learn_one({"the": 3, "orbit": 2, "rocket": 1}, "space")
    ...     model.learn_one({"the": 3, "goal": 2, "match": 1}, "sport")
    >>> model.predict_one({"the": 1, "rocket": 1})
    'space'
    >>> model.top_words(3)
    {'space': ['orbit', 'rocket'], 'sport': ['goal', 'match']}
    """

    _state: ClassCounts

    def __init__(
        self, penalty: float = 0.9, *, weighting: str = "log", max_words: int = 50_000
    ) -> None:
        self.penalty = params.real("penalty", penalty, 1e-6, 1e12)
        self.weighting = params.choice("weighting", weighting, ("counts", "log"))
        self.max_words = params.integer("max_words", max_words)
        self._state = self._new_state()

    def _new_state(self) -> ClassCounts:
        return ClassCounts(self.max_words, SATURATION[self.weighting], self.penalty)

    def learn_one(self, x: Counts, y: Hashable, w: float = 1.0) -> None:
        """Count a document `w` times towards its class."""
        self._check_weight(w := values.to_weight(w))
        self._state.learn_one(x, self._label_reader.one(y), w)

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one weight, or one a row."""
        self._learn_weighted(X, lambda n_rows: self._label_reader.many(y, n_rows), w)

    def _check_weight(self, w: float) -> None:
        if w > _LARGEST_WEIGHT:
            raise values.out_of_range(w, "the sample weight", _LARGEST_WEIGHT)

    @property
    def background(self) -> dict[Hashable, float]:
        """Each word's share of the corpus, after `weighting`."""
        words, _, counts, _ = self._state.fitted()
        return dict(zip(words, (counts.sum(axis=1) / counts.sum()).tolist(), strict=True))

    @property
    def deviations(self) -> dict[Hashable, dict[Hashable, float]]:
        """Each class's non-zero log deviations from the background."""
        words, classes, _, eta = self._fit()
        return dict(zip(classes, ranking.nonzeros(words, eta), strict=True))

    def top_words(self, n: int = 10) -> dict[Hashable, list[Hashable]]:
        """For each class, up to `n` words that most set it apart from the background."""
        words, classes, fitted, eta = self._fit()
        best = ranking.highest(words, ranking.divergences(fitted, eta), n)
        return dict(zip(classes, map(list, best), strict=True))

    def _fit(self) -> tuple[list[Hashable], list[Hashable], NDArray[Any], NDArray[Any]]:
        """The words, the classes, the counts that the model expects, and eta."""
        words, classes, counts, expected = self._state.fitted()
        fitted = np.clip(expected, counts - self.penalty, counts + self.penalty)
        ratios = np.divide(fitted, expected, np.ones_like(fitted), where=expected > 0)
        return words, classes, fitted, np.log(ratios)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"penalty"}

    def _configure(self) -> None:
        self._state.set_penalty(self.penalty)

    def _merge(self, models: list[Self]) -> None:
        state, exports = self._new_state(), [model._state.export() for model in models]
        state.restore(_merging.merge_counts(self._state.export(), exports, self.max_words))
        self._state = state
