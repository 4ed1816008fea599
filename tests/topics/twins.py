"""The online dictionary and LDA's coder, in plain NumPy."""

import numpy as np


class TwinLDA:
    """Goes on from a trained model. It takes no new words, and starts and ends no trials."""

    def __init__(self, model):
        self.model = model
        self.row = {word: i for i, word in enumerate(model.vocabulary)}
        exported = model._state.export()
        start, slots = exported["dictionary"], exported["features"]["slots"]
        self.columns = np.flatnonzero(start["in_use"])  # the topics, and then the running trials
        self.A, self.frequencies = (
            start["counts"][slots][:, self.columns],
            start["frequencies"][slots],
        )
        self.t, self.g, self.corpus_weight = (
            start["n_documents"],
            start["weight"],
            start["corpus_weight"],
        )

    def beta(self, small=0):
        """A topic under the share `small` of the mean size is smoothed as one of that size."""
        totals, prior = self.A.sum(axis=0), 400 * self.g
        sizes = np.maximum(totals, small * totals.sum() / self.model.n_topics)
        return self.A / (totals + prior) + prior / len(self.A) / (sizes + prior)

    def meet(self, x):
        """Age the counts, and weigh the words of a document."""
        self.g *= 1 + max(1 / (self.t + 100), 1 / (self.model.horizon or np.inf))
        self.t += 1
        self.rows = [self.row[word] for word in x]
        self.corpus_weight += self.g
        self.frequencies[self.rows] += self.g
        knee = 32 if self.model.weighting == "counts" else 1
        w = np.array(list(x.values()))
        w = w / min(w.mean(), 1)
        self.w = np.where(w > knee, knee * (1 + np.log(w / knee)), w)
        if self.model.weighting == "log_idf":
            rarity = (
                np.log((self.corpus_weight + self.g) / (self.frequencies[self.rows] + self.g)) + 0.1
            )
            self.w *= rarity * self.w.sum() / (self.w @ rarity)

    def split(self, tilt=0, power=1, small=0):
        """How much of each word goes to each topic."""
        beta = self.beta(small)[self.rows] ** power * np.exp(np.clip(tilt, -5, 5))
        c = np.full(beta.shape[1], self.w.sum() / beta.shape[1])
        for _ in range(self.model.n_iterations):
            phi = beta * (c + self.model.alpha)
            phi /= phi.sum(axis=1, keepdims=True)
            c = self.w @ phi
        return self.w[:, None] * phi

    def add(self, split):
        self.A[self.rows] += self.g * split
