"""Sparse additive topics, with optional facets."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn._core import frames, params, values
from streamlearn.topics._base import Counts, SeedWords, _Unsupervised
from streamlearn.topics._describe import ranking
from streamlearn.topics._kernels import AdditiveDictionary
from streamlearn.topics._lda import _DirichletTopics

_MAX_SWEEPS = 200


class _Fit(NamedTuple):
    """The additive model at rest. The tables have a row a word."""

    words: list[Hashable]
    facets: list[Hashable]
    background: NDArray[np.float64]
    topic_eta: NDArray[np.float64]
    facet_eta: NDArray[np.float64]

    def distinctive(self, eta: NDArray[np.float64], n: int) -> list[list[Hashable]]:
        scores = ranking.divergences(self.background[:, None] * np.exp(eta), eta)
        return [list(words) for words in ranking.highest(self.words, scores, n)]


class SAGE(_DirichletTopics, _Unsupervised):
    """Sparse additive generative topics (Eisenstein, Ahmed and Xing, 2011).

    A topic is a sparse deviation eta from the corpus's word frequencies b. A document may also
    have a facet, such as its region or author, whose own deviation is added::

        P(word i | topic k, facet f) ~ b_i exp(eta_ki + eta_fi)

    The deviations maximise the likelihood of the counts, less ``penalty * |eta|_1``. So a
    facet's habits are told apart from what its documents are about. Documents are coded as in
    `LDA`.

    Parameters
    ----------
    n_topics
        How many topics to learn.
    seed
        Seeds the noise that is added to each topic's first document.
    penalty
        A word deviates only where its count is further than this from what the rest of the
        model expects. Near 1, topics start to repeat each other.
    alpha, weighting, n_iterations, horizon, max_words, seed_words
        As in `LDA`.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.SAGE(n_topics=3, seed=0)
    >>> for _ in range(100):
    ...     for region, habit in (("north", "aye"), ("south", "yeah")):
    ...         model.learn_one({"orbit": 3, "rocket": 2, habit: 1}, facet=region)
    ...         model.learn_one({"goal": 3, "match": 2, habit: 1}, facet=region)
    ...         model.learn_one({"vote": 3, "party": 2, habit: 1}, facet=region)
    >>> model.distinctive_words(2)
    [['orbit', 'rocket'], ['goal', 'match'], ['vote', 'party']]
    >>> model.facet_words(1)
    {'north': ['aye'], 'south': ['yeah']}
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        penalty: float = 0.1,
        alpha: float = 0.1,
        weighting: str = "log_idf",
        n_iterations: int = 10,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self.penalty = params.real("penalty", penalty, 1e-6, 1e6)
        self._set_prior(alpha)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)

    def _new_dictionary(self) -> AdditiveDictionary:
        return AdditiveDictionary(*self._dictionary_settings(), self.penalty)

    def learn_one(self, x: Counts, facet: Hashable = None) -> None:
        """Learn from a document, and from its facet if it has one."""
        self._state.learn_one(x, _checked(facet))

    def learn_many(self, X: Any, facets: Any = None) -> None:
        """`learn_one` for each row."""
        batch = frames.to_batch(X)
        self._state.learn_many(batch, _checked_all(facets, len(batch)))

    def transform_one(self, x: Counts, facet: Hashable = None) -> dict[Any, float]:
        """Each topic's share of a document, allowing for its facet. An unknown facet is none."""
        return self._state.transform_one(x, _checked(facet))

    def transform_many(self, X: Any, facets: Any = None, *, n_threads: int = 1) -> Any:
        """`transform_one` for each row. The answer is the same for any number of threads."""
        batch = frames.to_batch(X)
        return self._shares(X, batch, n_threads, _checked_all(facets, len(batch)))

    @property
    def background(self) -> dict[Hashable, float]:
        """Each word's share of the corpus, after `weighting`."""
        fit = self._fit(0)
        return dict(zip(fit.words, fit.background.tolist(), strict=True))

    @property
    def deviations(self) -> list[dict[Hashable, float]]:
        """Each topic's non-zero log deviations from the background."""
        fit = self._fit()
        return ranking.nonzeros(fit.words, fit.topic_eta)

    @property
    def facet_deviations(self) -> dict[Hashable, dict[Hashable, float]]:
        """Each facet's non-zero log deviations from the background."""
        fit = self._fit()
        return dict(zip(fit.facets, ranking.nonzeros(fit.words, fit.facet_eta), strict=True))

    def distinctive_words(self, n: int = 10) -> list[list[Hashable]]:
        """For each topic, up to `n` words that most set it apart from the background."""
        fit = self._fit()
        return fit.distinctive(fit.topic_eta, n)

    def facet_words(self, n: int = 10) -> dict[Hashable, list[Hashable]]:
        """For each facet, up to `n` words that most set it apart, whatever the topic."""
        fit = self._fit()
        return dict(zip(fit.facets, fit.distinctive(fit.facet_eta, n), strict=True))

    def _fit(self, max_sweeps: int = _MAX_SWEEPS) -> _Fit:
        state, b, factors = self._settled(self._state.export(), max_sweeps)
        slots, facets = state.features.slots(), state.labels
        facet_factors = np.asarray(state.dictionary.facet_factors)[slots, 1 : len(facets) + 1]
        etas = np.log(factors[slots]), np.log(facet_factors)
        return _Fit(state.features.names(), facets, b[slots], *etas)

    def _settled(self, exported: dict[str, Any], max_sweeps: int) -> tuple[Any, Any, Any]:
        """A new state that holds an export swept to rest, with its background and topic factors."""
        state: Any = self._new_state()
        state.restore(exported)
        return state, *state.dictionary.settle(state.features.width, max_sweeps)

    def _merged(self, models: list[Self]) -> dict[str, Any]:
        return self._settled(super()._merged(models), 20)[0].export()


def _checked(facet: Any) -> Hashable:
    """A facet is optional, so a null or a blank stands for none."""
    if values.is_empty(facet):
        return None
    try:
        hash(facet)
    except TypeError:
        raise TypeError(f"a facet must be hashable, not a {type(facet).__name__}") from None
    return values.to_label(facet)


def _checked_all(facets: Any, n_rows: int) -> list[Hashable] | None:
    return None if facets is None else list(map(_checked, frames.to_list(facets, n_rows, "facets")))
