"""Latent Dirichlet allocation."""

from streamlearn._core import params
from streamlearn.topics._base import SeedWords, _TopicModel, _Unsupervised
from streamlearn.topics._kernels import Coder


class _DirichletTopics(_TopicModel):
    def _set_prior(self, alpha: float) -> None:
        self.alpha = params.real("alpha", alpha, 1e-6, 1e6)

    def _new_coder(self) -> Coder:
        return Coder(self.n_iterations, self.alpha)


class LDA(_DirichletTopics, _Unsupervised):
    """Latent Dirichlet allocation (Blei, Ng and Jordan, 2003), learned by online EM.

    A document with weights w is coded by iterating, from equal topic counts c::

        phi_ik ~ (c_k + alpha) beta_ki,    c_k = sum_i w_i phi_ik

    Its shares are c, scaled to sum to 1, and w_i phi_ik is added to the dictionary.

    Parameters
    ----------
    n_topics
        How many topics to learn.
    seed
        Seeds the noise that is added to each topic's first document.
    alpha
        The prior count of each topic in a document. Larger values spread the shares.
    weighting
        What a count c is worth. "counts" is c itself, damped past 32. "log" is 1 + log c.
        "log_idf" also shifts weight towards the words that few documents hold, which keeps stop
        words out of the topics. Values whose mean is under 1, such as TF-IDF, are first scaled
        up to that mean.
    n_iterations
        How many EM steps code a document.
    horizon
        To follow a drifting stream, about how many documents to remember. 1000 to 5000 is usual.
    max_words
        The cap on the vocabulary. At the cap, the tenth of the words with least weight go.
    seed_words
        `{topic: words}` starts each of those topics from its words, and holds it to their subject.
        Spell the words as they are in the documents, which `BagOfWords` puts in lower case.

    Examples
    --------
    >>> from streamlearn import topics
    >>> model = topics.LDA(n_topics=2, seed=0)
    >>> for _ in range(50):
    ...     model.learn_one({"orbit": 3, "rocket": 2, "moon": 1})
    ...     model.learn_one({"goal": 3, "match": 2, "team": 1})
    >>> model.top_words(2)
    [['orbit', 'rocket'], ['goal', 'match']]
    >>> model.transform_one({"moon": 2, "rocket": 1})[0] > 0.9
    True
    """

    def __init__(
        self,
        n_topics: int = 20,
        seed: int | None = None,
        *,
        alpha: float = 0.1,
        weighting: str = "counts",
        n_iterations: int = 12,
        horizon: float | None = None,
        max_words: int = 50_000,
        seed_words: SeedWords | None = None,
    ) -> None:
        self._set_prior(alpha)
        super().__init__(n_topics, seed, weighting, n_iterations, horizon, max_words, seed_words)
