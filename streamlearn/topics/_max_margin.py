"""MedLDA and MedSTC: topics that are learned together with a max-margin predictor."""

from streamlearn.topics._base import SeedWords
from streamlearn.topics._lda import _DirichletTopics
from streamlearn.topics._stc import _SparseTopics
from streamlearn.topics._supervised import _TopicClassifier, _TopicRegressor


class MedLDAClassifier(_DirichletTopics, _TopicClassifier):
    """Max-margin LDA (Zhu, Ahmed and Xing, 2012), online: topics that tell the classes apart.

    With z a document's topic shares, it adds to LDA the hinge::

        max_c ([c != y] + (eta_c - eta_y) . z)

    On a loss, eta takes a passive-aggressive step (after Shi and Zhu, 2014). The document is then
    coded again, tilted towards the topics that favour its class over the best rival, and the
    dictionary learns from that code. A document counts for more if its loss is large, and only as
    the root of its length. Predictions use a running average of eta.

    It is also a transformer, and learns topics from documents whose class is None.

    Parameters
    ----------
    n_topics
        How many topics to learn. Allow at least two for each class.
    seed
        Seeds the noise that is added to each topic's first document.
    C
        The longest step that eta may take.
    supervision
        How strongly labels tilt the codes. At 0, the topics are those of `LDA`.
    alpha, weighting, n_iterations, horizon, max_words, seed_words
        As in `LDA`.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.MedLDAClassifier(n_topics=4, seed=0)
    >>> for _ in range(30):
    ...     model.learn_one({"orbit": 2, "rocket": 1, "today": 1}, "space")
    ...     model.learn_one({"goal": 2, "match": 1, "today": 1}, "sport")
    ...     model.learn_one({"rocket": 1, "moon": 2}, None)
    >>> model.predict_one({"rocket": 1, "today": 1})
    'space'
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        C: float = 1.0,
        supervision: float = 2.5,
        alpha: float = 0.6,
        weighting: str = "log",
        n_iterations: int = 8,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_margin(C, supervision)
        self._set_prior(alpha)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)


class MedLDARegressor(_DirichletTopics, _TopicRegressor):
    """Max-margin LDA for a real target, which is standardised as it arrives.

    The loss is ``max(0, |y - eta . z| - epsilon)``, and learning is as in `MedLDAClassifier`.
    The tilt is towards the topics that would mend the error, and towards those whose own
    prediction is near the target. An intercept makes the predictions add up to the targets' total,
    however skewed those are.

    Parameters
    ----------
    n_topics, seed, C, supervision, alpha, weighting, n_iterations, horizon, max_words, seed_words
        As in `MedLDAClassifier`.
    form
        "partial" has that loss alone. "full" adds the Gaussian likelihood of supervised LDA,
        ``(y - eta . z)**2 / 2``, so that small errors teach it too.
    epsilon
        The error that costs nothing, in standard deviations of the target.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.MedLDARegressor(n_topics=2, seed=0)
    >>> for _ in range(100):
    ...     model.learn_one({"superb": 2, "moving": 1}, 5.0)
    ...     model.learn_one({"dull": 2, "slow": 1}, 1.0)
    >>> model.predict_one({"superb": 3}) > 4 > 2 > model.predict_one({"dull": 3})
    True
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        form: str = "partial",
        epsilon: float = 0.3,
        C: float = 0.8,
        supervision: float = 0.5,
        alpha: float = 0.5,
        weighting: str = "log",
        n_iterations: int = 20,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_loss(form, epsilon)
        self._set_margin(C, supervision)
        self._set_prior(alpha)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)


class MedSTCClassifier(_SparseTopics, _TopicClassifier):
    """Max-margin sparse topical coding (Zhu and Xing, 2011): `MedLDAClassifier` on sparse codes.

    The tilt lowers the document penalty of the topics that favour the right class, and raises
    that of the topics that favour its rival.

    Parameters
    ----------
    n_topics, seed, C, supervision
        As in `MedLDAClassifier`.
    document_penalty, word_penalty, coupling, max_active
        As in `STC`.
    weighting, n_iterations, horizon, max_words, seed_words
        As in `LDA`.

    Examples
    --------
    >>> from river import feature_extraction
    >>> from streamlearn import topics
    >>> model = feature_extraction.BagOfWords() | topics.MedSTCClassifier(n_topics=2, seed=0)
    >>> for _ in range(30):
    ...     model.learn_one("rocket reaches moon orbit", "space")
    ...     model.learn_one("late goal wins match", "sport")
    >>> model.predict_one("what a goal")
    'sport'
    >>> model.transform_one("what a goal")
    {0: 0.0, 1: 1.0}
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        C: float = 1.0,
        supervision: float = 2.0,
        document_penalty: float | None = None,
        word_penalty: float = 1.0,
        coupling: float | None = None,
        max_active: int | None = None,
        weighting: str = "log",
        n_iterations: int = 3,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_margin(C, supervision)
        self._set_penalties(document_penalty, word_penalty, coupling, max_active)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)


class MedSTCRegressor(_SparseTopics, _TopicRegressor):
    """Max-margin sparse topical coding for a real target: `MedLDARegressor` on sparse codes.

    Parameters
    ----------
    n_topics, seed, form, epsilon, C, supervision
        As in `MedLDARegressor`.
    document_penalty, word_penalty, coupling, max_active
        As in `STC`. Here `max_active` makes the zeros: a document penalty would cost accuracy.
    weighting, n_iterations, horizon, max_words, seed_words
        As in `LDA`.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.MedSTCRegressor(n_topics=2, seed=0, form="full")
    >>> for _ in range(100):
    ...     model.learn_one({"superb": 2, "moving": 1}, 5.0)
    ...     model.learn_one({"dull": 2, "slow": 1}, 1.0)
    >>> round(model.predict_one({"moving": 1}))
    5
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        form: str = "partial",
        epsilon: float = 0.3,
        C: float = 0.6,
        supervision: float = 0.5,
        document_penalty: float | None = 0.0,
        word_penalty: float = 1.0,
        coupling: float | None = None,
        max_active: int | None = 10,
        weighting: str = "log",
        n_iterations: int = 10,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_loss(form, epsilon)
        self._set_margin(C, supervision)
        self._set_penalties(document_penalty, word_penalty, coupling, max_active)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)
