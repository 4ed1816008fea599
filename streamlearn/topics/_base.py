"""What every model of documents shares, and what every topic model offers its user."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import frames, params, values
from streamlearn._core.batch import Batch
from streamlearn._core.learner import Learner
from streamlearn.topics import _merging
from streamlearn.topics._describe import ranking
from streamlearn.topics._describe.coherence import coherence
from streamlearn.topics._kernels import Coder, Dictionary, Head, TopicState
from streamlearn.topics._lifecycle.events import Event, public

Counts = Mapping[Any, Any]
SeedWords = Mapping[int, Iterable[Hashable]]

# For each weighting, the count past which a word's weight grows only as its logarithm.
SATURATION = {"counts": 32.0, "log": 1.0, "log_idf": 1.0}


class _DocumentModel(Learner):
    """A learner whose rows are counts of words."""

    @property
    def vocabulary(self) -> list[Hashable]:
        """The words that the model knows, in order of arrival."""
        return self._state.names()[0]

    def _learned(self) -> dict[str, int]:
        n_documents, n_words, n_labels = self._state.sizes()
        kind = "classes" if self._supervised else "facets"
        return {"documents": n_documents, "words": n_words} | ({kind: n_labels} if n_labels else {})

    def _learn_weighted(self, X: Any, labels_of: Callable[[int], list[Any]], w: Any) -> None:
        """Learn the rows whose weight is above zero. The others are checked, and bring no words."""
        names, table = frames.to_rows(X)
        batch = Batch(names, table)
        labels, weights = labels_of(len(batch)), frames.to_weights(w, len(batch))
        self._check_weight(weights.max(initial=0))
        if not weights.all():
            batch.check(values.LARGEST, True)
            kept = np.flatnonzero(weights)
            batch, labels, weights = (
                Batch(names, table[kept]),
                [labels[i] for i in kept],
                weights[kept],
            )
        self._state.learn_many(batch, labels, weights)

    def _check_weight(self, w: float) -> None:
        """Refuse a weight that is valid, but too large for this model."""

    def _more_tags(self) -> set[str]:
        return {base.tags.POSITIVE_INPUT}


class _TopicModel(_DocumentModel):
    """A dictionary of topics, and a coder that splits a document among them."""

    _state: TopicState

    def __init__(
        self,
        n_topics: int,
        seed: int | None,
        weighting: str,
        n_iterations: int,
        horizon: float | None,
        max_words: int,
        seed_words: SeedWords | None,
    ) -> None:
        """Subclasses store their own parameters first."""
        self.n_topics = params.integer("n_topics", n_topics, 1, 10_000)
        self.seed = seed
        self.weighting = params.choice("weighting", weighting, SATURATION)
        self.n_iterations = params.integer("n_iterations", n_iterations, 1, 1000)
        self.horizon = None if horizon is None else params.real("horizon", horizon, 1)
        self.max_words = params.integer("max_words", max_words)
        self.seed_words = _checked_seed_words(seed_words, self.n_topics, self.max_words)
        self._state = self._new_state()

    def _new_state(self) -> TopicState:
        parts = self._new_dictionary(), self._new_coder(), self._new_head()
        numeric = isinstance(self, base.Regressor)
        return TopicState(
            self.max_words, SATURATION[self.weighting], *parts, numeric, self.seed_words
        )

    def _dictionary_settings(self) -> tuple[int, float, bool, int]:
        use_idf, random = self.weighting == "log_idf", params.random_state(self.seed)
        return self.n_topics, self.horizon or math.inf, use_idf, random

    def _new_dictionary(self) -> Dictionary:
        return Dictionary(*self._dictionary_settings())

    def _new_coder(self) -> Coder:
        raise NotImplementedError

    def _new_head(self) -> Head | None:
        return None

    def transform_one(self, x: Counts) -> dict[Any, float]:
        """Each topic's share of a document, by topic number.

        The shares sum to 1, or are all zero if no word is known. Before any learning the
        answer is empty.
        """
        return self._state.transform_one(x)

    def transform_many(self, X: Any, *, n_threads: int = 1) -> Any:
        """`transform_one` for each row. The answer is the same for any number of threads."""
        return self._shares(X, frames.to_batch(X), n_threads, None)

    def _shares(self, X: Any, batch: Batch, n_threads: int, facets: list[Any] | None) -> Any:
        n_threads = params.integer("n_threads", n_threads, 1, 1024)
        shares = self._state.transform_many(batch, n_threads, facets)
        return frames.frame_like(X, shares, list(range(self.n_topics)))

    @property
    def components(self) -> NDArray[np.float64]:
        """The topics: a row each, of probabilities ordered as `vocabulary`.

        A topic that no document has seeded yet is all zeros.
        """
        table = self._state.topic_table()[1]
        table = np.divide(table, table.sum(axis=0), table, where=table > 0)
        return np.pad(table.T, ((0, self.n_topics - table.shape[1]), (0, 0)))

    @property
    def prevalence(self) -> NDArray[np.float64]:
        """Each topic's share of the stream so far, with recent documents counting for more."""
        sizes = self._state.topic_sizes()
        return sizes / (sizes.sum() or 1)

    @property
    def events(self) -> list[Event]:
        """The latest changes in what topic numbers stand for, oldest first.

        Each has a `document`, a `topic`, a `kind` ("birth", "split", "join" or "takeover"), the
        topic's top `words`, and the `other` topic of a split or a join. The list keeps 1,000
        events, or 20 for each topic if that is more.
        """
        return public(self._state.events())

    def top_words(self, n: int = 10) -> list[list[Hashable]]:
        """Each topic's `n` most probable words, best first. A topic not yet seeded has none."""
        return [list(words) for words in self.top_word_probabilities(n)]

    def top_word_probabilities(self, n: int = 10) -> list[dict[Hashable, float]]:
        """`top_words`, with each word's probability under its topic."""
        words, table = self._state.topic_table()
        seeded = ranking.highest(words, table, n)
        return seeded + [{} for _ in range(len(seeded), self.n_topics)]

    def coherence(self, documents: Any, n: int = 10) -> NDArray[np.float64]:
        """How well each topic's top `n` words go together in a mini-batch of documents.

        This is their normalised pointwise mutual information, averaged over pairs: 1 for words
        that always meet, 0 for independent ones, and -1 for words that never meet.
        """
        return coherence(self.top_words(params.integer("n", n, 2)), documents)

    def log_likelihood(self, x: Counts, given: Counts | None = None) -> float:
        """The mean log probability of a document's known words; 0.0 if it has none.

        The topic shares are those of `given`, by default the document itself. For a held-out
        figure, split a document and pass one part as each. Perplexity is `exp(-result)`.
        """
        shares = np.array(list(self._state.transform_one(x if given is None else given).values()))
        if (document := self._state.explain(x)) is None:
            return 0.0
        table = document["probabilities"]
        shares = shares[: table.shape[1]] if shares.any() else table.any(axis=0)
        chances = table @ shares / shares.sum()
        return float(np.average(np.log(chances), weights=document["counts"]))

    def _merged(self, models: list[Self]) -> dict[str, Any]:
        exports = [model._state.export() for model in models]
        horizon = self.horizon or math.inf
        return _merging.merge_topics(
            self._state.export(), exports, horizon, self.max_words, self.seed_words or {}
        )

    def _merge(self, models: list[Self]) -> None:
        state = self._new_state()
        state.restore(self._merged(models))
        self._state = state


def _checked_seed_words(
    seed_words: SeedWords | None, n_topics: int, max_words: int
) -> dict[int, list[Hashable]] | None:
    if seed_words is None:
        return None
    if not isinstance(seed_words, Mapping):
        raise ValueError(
            "seed_words must map topic numbers to lists of words, such as {0: ['orbit', 'moon']}, "
            f"not be a {type(seed_words).__name__}"
        )
    checked = {}
    for key, words in seed_words.items():
        topic = params.integer("a topic in seed_words", key, 0, n_topics - 1)
        fault = f"seed_words[{topic}] must be a list of one or more words, not {words!r:.60}"
        if isinstance(words, str | bytes):
            raise ValueError(fault)
        try:
            ordered = sorted(words, key=repr) if isinstance(words, set | frozenset) else words
            checked[topic] = list(dict.fromkeys(ordered))
        except TypeError:
            raise ValueError(fault) from None
        if not checked[topic]:
            raise ValueError(fault)
    if len(set().union(*checked.values())) >= max_words:
        raise ValueError("seed_words leave no room for other words: raise max_words")
    return checked


class _Unsupervised(_TopicModel, base.MiniBatchTransformer):
    def learn_one(self, x: Counts) -> None:
        """Learn from a document, given as `{word: count}`."""
        self._state.learn_one(x, None)

    def learn_many(self, X: Any) -> None:
        """`learn_one` for each row."""
        self._state.learn_many(frames.to_batch(X), None)
