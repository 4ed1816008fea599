"""Sparse topical coding."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from streamlearn._core import params
from streamlearn.topics._base import Counts, SeedWords, _TopicModel, _Unsupervised
from streamlearn.topics._kernels import Coder, SparseCoder


class Coding(NamedTuple):
    """One document's STC problem and its solution. Codes hold only their non-zero entries."""

    document_code: dict[int, float]
    word_codes: dict[Hashable, dict[int, float]]
    objective: float
    weights: dict[Hashable, float]
    document_penalty: float
    word_penalty: float
    coupling: float


class _SparseTopics(_TopicModel):
    def _set_penalties(
        self,
        document_penalty: float | None,
        word_penalty: float,
        coupling: float | None,
        max_active: int | None,
    ) -> None:
        if document_penalty is not None:
            document_penalty = params.real("document_penalty", document_penalty, 0, 1e6)
        self.document_penalty = document_penalty
        self.word_penalty = params.real("word_penalty", word_penalty, 1e-2, 1e3)
        self.coupling = None if coupling is None else params.real("coupling", coupling, 1e-1, 1e9)
        self.max_active = None if max_active is None else params.integer("max_active", max_active)

    def _new_coder(self) -> Coder:
        return SparseCoder(
            self.n_iterations,
            -1 if self.document_penalty is None else self.document_penalty,
            self.word_penalty,
            self.coupling or -1,
            self.max_active or self.n_topics,
        )

    def code(self, x: Counts, *, exact: bool = False) -> Coding:
        """A document's codes, their objective, and the weights and penalties that define it.

        These are the codes behind `transform_one`, which stops early. With `exact` the coder
        runs to the optimum instead, and ignores `max_active`.
        """
        if (found := self._state.explain(x, params.flag("exact", exact))) is None:
            return Coding({}, {}, 0.0, {}, self.document_penalty or 0.0, self.word_penalty, 0.0)
        beta, weights, words = found["probabilities"], found["weights"], found["words"]
        theta, (lam, rho, gamma) = found["theta"][: beta.shape[1]], found["penalties"]
        s = np.maximum(theta + ((found["ratios"][:, None] - 1) * beta - rho) / (2 * gamma), 0)
        # The ratio is w / mu, which is safe from the rounding of a tiny code to zero.
        mu = np.where(s.any(axis=1), (s * beta).sum(axis=1), weights / found["ratios"])
        penalty = lam * theta.sum() + gamma * np.square(s - theta).sum() + rho * s.sum()
        return Coding(
            _sparse(theta.tolist()),
            {word: _sparse(row) for word, row in zip(words, s.tolist(), strict=True)},
            float(mu.sum() - weights @ np.log(mu) + penalty),
            dict(zip(words, weights.tolist(), strict=True)),
            lam,
            rho,
            gamma,
        )

    def word_codes(self, x: Counts) -> dict[Hashable, dict[int, float]]:
        """The non-zero codes of each known word of a document, as `{word: {topic: code}}`."""
        return self.code(x).word_codes

    def objective(self, x: Counts) -> float:
        """The objective that a document's codes reach. Lower is a better fit."""
        return self.code(x).objective


def _sparse(code: list[float]) -> dict[int, float]:
    return {topic: value for topic, value in enumerate(code) if value}


class STC(_SparseTopics, _Unsupervised):
    """Sparse topical coding (Zhu and Xing, 2011): topics, with exact zeros in the codes.

    A document has a code theta, and each of its words i, of weight w_i, a code s_i. With
    mu_i = sum_k s_ik beta_ki, they minimise, over theta, s >= 0::

        sum_i (mu_i - w_i log mu_i) + lambda |theta|_1
            + sum_i (gamma |s_i - theta|^2 + rho |s_i|_1)

    `transform_one` gives theta scaled to sum to 1, and `code` gives everything. While the
    topics are young, they learn from codes that use beta**0.75, as in Hofmann's tempered EM.

    Parameters
    ----------
    n_topics
        How many topics to learn.
    seed
        Seeds the noise that is added to each topic's first document.
    document_penalty
        Lambda. Larger values put more zeros in theta. By default it is 1.3 times the number of
        distinct words in the document at hand, which suits queries and articles alike.
    word_penalty
        Rho. Larger values put more zeros in the word codes.
    coupling
        Gamma. Lower values free words from their document's topics, which makes their codes
        sparser and the topics worse. By default it is 20000 over the document's mean weight.
    max_active
        A hard limit on the number of topics in a document, or None.
    weighting, n_iterations, horizon, max_words, seed_words
        As in `LDA`.

    Examples
    --------
    >>> from river import feature_extraction
    >>> from streamlearn import topics
    >>> model = feature_extraction.BagOfWords() | topics.STC(n_topics=2, seed=0)
    >>> for _ in range(50):
    ...     model.learn_one("rocket reaches moon orbit")
    ...     model.learn_one("late goal wins match")
    >>> model.transform_one("a rocket in orbit")
    {0: 1.0, 1: 0.0}
    >>> codes = model["STC"].word_codes({"rocket": 1, "orbit": 1})
    >>> max(codes["rocket"], key=codes["rocket"].get)
    0
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        document_penalty: float | None = None,
        word_penalty: float = 1.0,
        coupling: float | None = None,
        max_active: int | None = 10,
        weighting: str = "log_idf",
        n_iterations: int = 6,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_penalties(document_penalty, word_penalty, coupling, max_active)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)
