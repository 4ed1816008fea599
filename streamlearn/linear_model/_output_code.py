"""Classification among very many classes."""

import functools
import heapq
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from river import base

from streamlearn._core import params
from streamlearn.linear_model._base import Sample
from streamlearn.linear_model._classifiers import _OneClass
from streamlearn.linear_model._codes.codebook import checked_taxonomy
from streamlearn.linear_model._codes.solver import MOST_BITS, REHEARSALS, CodeSolver
from streamlearn.linear_model._model.state import LinearState
from streamlearn.linear_model._solvers.settings import Settings
from streamlearn.penalties import L1, Penalty
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import checked


class OutputCodeClassifier(_OneClass, base.MiniBatchClassifier):
    """Sparse output coding (Zhao and Xing, 2013): weights for each bit, not for each class.

    Each class has a codeword of -1, 0 and +1, and similar classes have similar ones. Each bit has a
    sparse linear model f. A class's probability is proportional to its count times
    `exp(codeword · f(x))`, and FTRL trains the bits together on the log of that probability.
    Features that are often zero are weighted much as by TF-IDF. After each row it learns two recent
    ones again, so it keeps up to 16,384 of them.

    Parameters
    ----------
    n_bits
        The length of the code. None is 16 times the binary log of the number of classes.
    taxonomy
        `{class: path from the top}`. With None, the code is learned from the classes' means over
        the first 1,400 rows or so. Either way, other classes may arrive at any time.
    seed
        Makes the code repeatable.
    penalty
        On the bit models. None is an `L1` whose strength comes from the stream.
    max_features
        Past this many features, the least useful ones are evicted.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.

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

    def __init__(
        self,
        n_bits: int | None = None,
        taxonomy: Mapping[Any, Sequence[Any]] | None = None,
        seed: int | None = None,
        penalty: Penalty | None = None,
        max_features: int = 1_000_000,
        nominal_attributes: Any = None,
    ) -> None:
        self.n_bits = None if n_bits is None else params.integer("n_bits", n_bits, 1, MOST_BITS)
        self.taxonomy = None if taxonomy is None else checked_taxonomy(taxonomy)
        self.seed = seed
        self.penalty = checked(penalty)
        self.max_features = params.integer("max_features", max_features)
        if self.n_bits and self.taxonomy and 3**self.n_bits <= len(self.taxonomy):
            raise ValueError(f"n_bits={n_bits} cannot tell {len(self.taxonomy)} classes apart")
        if penalty is not None and protocol.learned_axes(penalty):
            raise ValueError("penalty must have its tree or its edges given, since bits have none")
        self.nominal_attributes = params.nominal(nominal_attributes)
        settings = Settings(
            penalty or L1(),
            "logistic",
            exclusive=True,
            joint=True,
            max_features=self.max_features,
            nominal=self.nominal_attributes,
            rehearsals=REHEARSALS,
        )
        solver = functools.partial(
            CodeSolver, n_bits=self.n_bits, taxonomy=self.taxonomy, seed=params.random_state(seed)
        )
        self._state = LinearState(settings, solver)

    def predict_top(self, x: Sample, n: int = 5) -> list[tuple[Any, float]]:
        """The `n` most probable classes, as `(class, probability)`, best first."""
        n = params.integer("n", n)
        return heapq.nlargest(n, self.predict_proba_one(x).items(), key=lambda pair: pair[1])

    @property
    def code(self) -> dict[Any, np.ndarray]:
        """`{class: codeword}`, for the classes seen."""
        return self._state.visit(CodeSolver.codewords)

    def _merge(self, models: list[Self]) -> None:
        models = [model.clone(include_attributes=True) for model in models if model.code]
        self._state.visit(lambda own: own.check_mergeable([m._state.solver for m in models]))
        if models:
            self._state.merge([model._state for model in models])
