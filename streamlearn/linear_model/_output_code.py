"""Classification among very many classes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from river import base
from scipy import special

from streamlearn._core import frames, params
from streamlearn._core.learner import Learner
from streamlearn.linear_model._base import Sample, to_weight
from streamlearn.linear_model._codes.codebook import checked_taxonomy
from streamlearn.linear_model._codes.state import CodeState
from streamlearn.linear_model._sparse.settings import Settings
from streamlearn.penalties import L1, Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import checked


class OutputCodeClassifier(Learner, base.MiniBatchClassifier):
    """Sparse output coding (Zhao and Xing, 2013): weights for each bit, not for each class.

    Each class has a codeword of -1, 0 and +1, and similar classes have similar ones. Each bit has a
    sparse linear model f. A class's probability is proportional to its count times
    `exp(codeword · f(x))`, and FTRL trains the bits together on the log of that probability.

    Parameters
    ----------
    n_bits
        The length of the code. None is ten times the binary log of the number of classes.
    taxonomy
        `{class: path from the top}`. With None, the code is learned from the classes' means over
        the first 4,096 rows. Either way, other classes may arrive at any time.
    seed
        Makes the code repeatable.
    penalty
        On the bit models. None is an `L1` whose strength comes from the stream.
    max_features
        Past this many features, the least useful ones are evicted.
    nominal_attributes
        The features that hold categories: a list of names, or "auto" for those with text.

    Examples
    --------
    >>> from streamlearn.linear_model import OutputCodeClassifier
    >>> taxonomy = {"cat": ["animal", "cat"], "dog": ["animal", "dog"], "oak": ["plant", "oak"]}
    >>> model = OutputCodeClassifier(taxonomy=taxonomy, seed=0)
    >>> for _ in range(10):
    ...     model.learn_one({"fur": 1, "purr": 1}, "cat")
    ...     model.learn_one({"fur": 1, "bark": 1}, "dog")
    ...     model.learn_one({"leaf": 1, "bark": 1}, "oak")
    >>> [label for label, probability in model.predict_top({"fur": 1, "purr": 1}, 2)]
    ['cat', 'dog']
    """

    _state: CodeState

    def __init__(
        self,
        n_bits: int | None = None,
        taxonomy: Mapping[Any, Sequence[Any]] | None = None,
        seed: int | None = None,
        penalty: Penalty | None = None,
        max_features: int = 1_000_000,
        nominal_attributes: Any = None,
    ) -> None:
        self.n_bits = None if n_bits is None else params.integer("n_bits", n_bits, 1, 10_000)
        self.taxonomy = None if taxonomy is None else checked_taxonomy(taxonomy)
        self.seed = seed
        self.penalty = checked(penalty)
        self.max_features = params.integer("max_features", max_features)
        if self.n_bits and self.taxonomy and 3**self.n_bits <= len(self.taxonomy):
            raise ValueError(f"n_bits={n_bits} cannot tell {len(self.taxonomy)} classes apart")
        if penalty is not None and protocol.learned_axes(penalty):
            raise ValueError("penalty must have its tree or its edges given, since bits have none")
        self.nominal_attributes = params.nominal(nominal_attributes)
        settings = Settings(penalty or L1(), "logistic", joint=True, max_features=self.max_features)
        settings = settings._replace(nominal=self.nominal_attributes)
        self._state = CodeState(settings, self.n_bits, self.taxonomy, params.random_state(seed))

    def learn_one(self, x: Sample, y: Hashable, w: float = 1.0) -> None:
        """Learn a row and its class, with sample weight `w`."""
        self._state.learn_one(x, self._label_reader.one(y), to_weight(w))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one sample weight a row, or one for all."""
        batch = frames.to_batch(X, self._state.features)
        n = len(batch)
        self._state.learn_many(batch, self._label_reader.many(y, n), frames.to_weights(w, n))

    def predict_one(self, x: Sample, **kwargs: Any) -> Any:
        """The most probable of the classes seen."""
        return self._state.best_one(x)

    def predict_proba_one(self, x: Sample, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability."""
        scores, classes = self._state.scores_one(x)
        return dict(zip(classes, _shares(scores).tolist(), strict=True))

    def predict_top(self, x: Sample, n: int = 5) -> list[tuple[Any, float]]:
        """The `n` most probable classes, as `(class, probability)`, best first."""
        n = params.integer("n", n)
        scores, classes = self._state.scores_one(x)
        shares = _shares(scores)
        return [(classes[k], float(shares[k])) for k in np.argsort(-scores, kind="stable")[:n]]

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        best, classes = self._state.scores_many(frames.to_batch(X, self._state.features), True)
        return frames.series_like(X, [classes[int(k)] if classes else None for k in best[:, 0]])

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row, with the classes in order of arrival."""
        scores, classes = self._state.scores_many(frames.to_batch(X, self._state.features), False)
        return frames.frame_like(X, _shares(scores), classes)

    @property
    def code(self) -> dict[Any, np.ndarray]:
        """`{class: codeword}`, for the classes seen."""
        return self._state.codewords()

    @property
    def wild_counts(self) -> dict[Hashable, int]:
        """How many of each feature's values were wild, and so counted as missing."""
        return self._state.wild_counts()

    def _learned(self) -> dict[str, int]:
        return dict(zip(("rows", "features", "classes"), self._state.sizes(), strict=True))

    @property
    def _multiclass(self) -> bool:
        return True

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([model.clone(include_attributes=True)._state for model in models])


def _shares(scores: np.ndarray) -> np.ndarray:
    return special.softmax(scores, axis=-1) if scores.size else scores
