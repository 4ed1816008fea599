"""Classification under any penalty."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from river import base
from scipy import special

from streamlearn._core import frames, params, values
from streamlearn.linear_model._base import Sample, Weights, _Penalised, _SparseLinear
from streamlearn.linear_model._model import explanation, targets
from streamlearn.linear_model._model.state import Question
from streamlearn.linear_model._solvers.interface import BaseSolver, positive_class
from streamlearn.optim._batch import Array
from streamlearn.penalties import Penalty


class _OneClass(_Penalised):
    """The verbs of a model that picks one of its classes."""

    _outputs_are = "classes"

    def learn_one(self, x: Sample, y: Hashable, w: float = 1.0) -> None:
        """Learn a row and its class, with sample weight `w`."""
        self._state.learn_one(x, self._label_reader.one(y), 1.0, w)

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], Array]:
        return targets.to_class_column(self._label_reader.many(y, n_rows))

    def predict_one(self, x: Sample, **kwargs: Any) -> Any:
        """The most probable of the classes seen."""
        return self._state.best_one(x)

    def predict_proba_one(self, x: Sample, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability."""
        return self._state.scores_one(x, True)

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        best, classes = self._state.answer_many(self._batch(X), Question.BEST)
        return frames.series_like(X, [classes[int(k)] if classes else None for k in best[:, 0]])

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row, with the classes in order of arrival."""
        return frames.frame_like(
            X, *self._state.answer_many(self._batch(X), Question.PROBABILITIES)
        )

    @property
    def _multiclass(self) -> bool:
        return True


class _Classification(_SparseLinear):
    def __init__(
        self,
        penalty: Penalty | None = None,
        loss: str = "logistic",
        standardize: bool = True,
        forgetting: float | str | None = None,
        max_features: int = 1_000_000,
        learning_rate: float | None = None,
        solver: str = "auto",
        nominal_attributes: Any = None,
    ) -> None:
        self.loss = params.choice("loss", loss, ("logistic", "hinge"))
        settings = self._settings(
            penalty,
            solver,
            standardize,
            forgetting,
            max_features,
            learning_rate,
            nominal_attributes,
        )
        classes = not isinstance(self, base.MultiLabelClassifier)
        self._open(settings._replace(exclusive=classes, joint=classes))

    def path(self, alphas: Iterable[float]) -> list[dict[Any, Weights]]:
        """The optimal `weights` at each strength, as `alpha_max` measures it. Nothing changes."""
        return self._path(alphas)


class SparseClassifier(_Classification, _OneClass, base.MiniBatchClassifier):
    """A linear classifier with exact zeros: it minimises `mean(loss) + penalty(w)`.

    It needs no scaler and no tuning. Two classes share one vector of weights. From three on, each
    has its own.

    Parameters
    ----------
    penalty
        Any of `streamlearn.penalties`, or a sum. None is an `L1` whose strength comes from the
        stream.
    loss
        "logistic", which is the softmax for more than two classes, or "hinge" (Crammer and Singer,
        2001). The probabilities of "hinge" rank the classes, but are not calibrated.
    standardize
        Whether the penalty sees each weight times its feature's deviation, so that units do not
        matter. Either way, `weights` is in raw units and no scale can make learning diverge.
    forgetting
        What each row multiplies the weight of the earlier ones by: 0.999 remembers about the last
        1,000. "auto" counts all rows alike, and adds a correction that follows the latest ones for
        as long as that clearly predicts better. None is "auto", but 1 if the penalty has all its
        strengths, or with `solver="covariance"`.
    max_features
        Past this many features, the least useful ones are evicted.
    learning_rate
        FTRL's. None sets it from the length of the rows.
    solver
        "covariance" comes close to the batch fit in one pass, and costs the square of the number
        of features a row. "ftrl" (McMahan, 2011) costs only a row's non-zeros. "auto" starts with
        the first, and hands over to the second when that grows costly: past 568 features for two
        classes, or 157 for ten. "hinge" always uses FTRL.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamlearn.linear_model import SparseClassifier
    >>> model = SparseClassifier()
    >>> score = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy())
    >>> score.get() > 0.88
    True
    """

    def debug_one(self, x: Sample, decimals: int = 5) -> str:
        """A table of the terms that add up to the predicted class's score.

        Of two classes, it shows the log odds of the one that has the weights.
        """
        tables = self._explained(x, decimals)
        classes = list(tables)
        shown = sorted(classes, key=lambda label: -tables[label][0])[:1]
        shown = [classes[positive_class(classes)]] if len(classes) == 2 else shown
        return explanation.titled("Class", {label: tables[label] for label in shown})

    def _shown(self, solver: BaseSolver, columns: Array) -> Array:
        if solver.n_outputs not in (1, 2):
            return columns
        shown = solver.outputs.slots()[positive_class(solver.outputs.names())]
        return 2 * columns * np.eye(solver.n_outputs)[shown] + 0.0

    @property
    def weights(self) -> dict[Any, Weights]:
        """`{class: {feature: weight}}`, in raw units, without the zeros.

        Of two classes, the greater (such as True) has the log odds' weights, and the other none.
        """
        return self._weights()

    @property
    def intercept(self) -> dict[Any, float]:
        """`{class: intercept}`."""
        return self._intercepts()


class SparseMultiLabelClassifier(_Classification, base.MultiLabelClassifier):
    """One yes-or-no classifier a label, under one penalty that can tie their weights together.

    A label that a row lacks, or gives as None or NaN, is unknown there: it does not mean False.
    The parameters are those of `SparseClassifier`.

    Examples
    --------
    >>> from streamlearn import linear_model, penalties
    >>> model = linear_model.SparseMultiLabelClassifier(penalties.MultiTask())
    >>> for _ in range(20):
    ...     model.learn_one({"goal": 1, "the": 1}, {"sport": True, "money": False})
    ...     model.learn_one({"bank": 1, "the": 1}, {"sport": False, "money": True})
    >>> model.predict_one({"goal": 1})
    {'sport': True, 'money': False}
    """

    _outputs_are = "labels"

    def learn_one(self, x: Sample, y: Mapping[Any, Any], w: float = 1.0) -> None:
        """Learn a row and its `{label: True or False}`, with sample weight `w`."""
        self._state.learn_targets(x, targets.to_targets(y, True), values.to_weight(w))

    def _target_table(self, y: Any, n_rows: int) -> tuple[list[Hashable], Array]:
        return targets.to_target_table(y, n_rows, True)

    def predict_one(self, x: Sample, **kwargs: Any) -> dict[Any, bool]:
        """`{label: True or False}`."""
        return {label: score > 0 for label, score in self._state.scores_one(x).items()}

    def predict_proba_one(self, x: Sample, **kwargs: Any) -> dict[Any, dict[bool, float]]:
        """`{label: {False: probability, True: probability}}`."""
        halves = {label: math.tanh(s / 2) / 2 for label, s in self._state.scores_one(x).items()}
        return {label: {False: 0.5 - half, True: 0.5 + half} for label, half in halves.items()}

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row, with the labels in order of arrival."""
        scores, labels = self._state.answer_many(self._batch(X))
        return frames.frame_like(X, scores > 0, labels)

    def predict_proba_many(self, X: Any) -> Any:
        """Each label's probability of being true, for each row."""
        scores, labels = self._state.answer_many(self._batch(X))
        return frames.frame_like(X, special.expit(scores), labels)

    def debug_one(self, x: Sample, decimals: int = 5) -> str:
        """For each label, a table of the terms that add up to its log odds."""
        return explanation.titled("Label", self._explained(x, decimals))

    @property
    def weights(self) -> dict[Any, Weights]:
        """`{label: {feature: weight}}`, in raw units, without the zeros."""
        return self._weights()

    @property
    def intercept(self) -> dict[Any, float]:
        """`{label: intercept}`."""
        return self._intercepts()
