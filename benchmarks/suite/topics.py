import numpy as np
from river import base

from streamlearn import topics

N_THEMES, N_WORDS, N_TRAIN = 10, 2000, 2000


def corpus(n: int) -> tuple[list[dict[int, int]], list[int]]:
    """Documents of 100 words from planted topics, and each one's main topic."""
    rng = np.random.default_rng(0)
    beta = rng.dirichlet(np.full(N_WORDS, 0.03), N_THEMES)
    shares = rng.dirichlet(np.full(N_THEMES, 0.1), n)
    rows = rng.multinomial(100, shares @ beta)
    documents = [{int(i): int(row[i]) for i in np.flatnonzero(row)} for row in rows]
    return documents, shares.argmax(axis=1).tolist()


class Topics:
    params = tuple(topics.__all__)
    param_names = ("model",)

    def setup(self, name: str) -> None:
        documents, y = corpus(N_TRAIN + 300)
        self.train, self.test = documents[:N_TRAIN], documents[N_TRAIN:]
        self.y, self.y_test = y[:N_TRAIN], np.array(y[N_TRAIN:])
        kind = getattr(topics, name)
        self.model = kind() if kind is topics.SAGEClassifier else kind(seed=0)
        self.model.learn_many(self.train, *([self.y] if self.model._supervised else []))

    def time_learn_one(self, name: str) -> None:
        model = self.model.clone()
        for sample in zip(self.train, *([self.y] if model._supervised else []), strict=True):
            model.learn_one(*sample)

    def peakmem_learn_one(self, name: str) -> None:
        self.time_learn_one(name)

    def time_answer_one(self, name: str) -> None:
        answer = self.model.predict_one if self.model._supervised else self.model.transform_one
        for x in self.test:
            answer(x)

    def track_error(self, name: str) -> float:
        """The error rate, the squared error or the log loss a word, by the kind of model."""
        if isinstance(self.model, base.Classifier):
            return float((self.model.predict_many(self.test) != self.y_test).mean())
        if isinstance(self.model, base.Regressor):
            return float(np.square(self.model.predict_many(self.test) - self.y_test).mean())
        return -float(np.mean([self.model.log_likelihood(x) for x in self.test]))
