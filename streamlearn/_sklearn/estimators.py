"""scikit-learn's verbs over river's."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from streamlearn._batches import is_learner, learn_table, rows
from streamlearn._core import frames, values
from streamlearn._sklearn.parameters import nested_parameters, with_parameters
from streamlearn.events import EventClassifier


def adapted(model: Any) -> "_Adapter":
    if isinstance(model, base.Classifier):
        estimator: _Adapter = StreamClassifier(model)
    elif isinstance(model, base.Regressor):
        estimator = StreamRegressor(model)
    elif _transforms(model):
        estimator = StreamTransformer(model)
    else:
        raise TypeError(
            "as_sklearn takes a classifier, a regressor or one of streamlearn's transformers, "
            f"not a {type(model).__name__}"
        )
    if is_learner(_last_step(model)) and any(_last_step(model)._learned().values()):
        estimator._start(copy.deepcopy(model))
    return estimator


def _last_step(model: Any) -> Any:
    return getattr(model, "_last_step", model)


def _transforms(model: Any) -> bool:
    """River's own transformers may give each row other columns, so they cannot come last."""
    last = _last_step(model)
    return is_learner(last) and isinstance(last, base.Transformer | base.SupervisedTransformer)


class _Adapter(BaseEstimator):
    def __init__(self, model: Any) -> None:
        self.model = model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        nested = nested_parameters(self.model) if deep else {}
        return {"model": self.model} | {f"model__{name}": value for name, value in nested.items()}

    def set_params(self, **params: Any) -> Self:
        """Change the parameters for the next `fit`."""
        model = params.pop("model", self.model)
        if stray := [name for name in params if not name.startswith("model__")]:
            raise ValueError(f"there is no parameter {stray[0]!r}: try 'model__{stray[0]}'")
        changes = {name.removeprefix("model__"): value for name, value in params.items()}
        self.model = with_parameters(model, changes) if changes else model
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.model.clone())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.categorical = inputs.sparse = inputs.dict = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **columns: Any) -> Self:
        """Start afresh, and learn each row once. `columns` go to the model's `learn_many`."""
        return self._refit(self.model.clone(), X, y, w=sample_weight, **columns)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, **columns: Any) -> Self:
        """Go on learning, from these rows."""
        if not hasattr(self, "model_"):
            return self._refit(copy.deepcopy(self.model), X, y, w=sample_weight, **columns)
        self._learn(self._checked(X), y, w=sample_weight, **columns)
        return self

    def _refit(self, model: Any, X: Any, y: Any, **columns: Any) -> Self:
        """What is fitted changes only if all goes well."""
        fresh = type(self)(self.model)
        fresh._start(model)
        fresh._learn(validate_data(fresh, X, skip_check_array=True), y, **columns)
        for name in {"feature_names_in_", "n_features_in_"} & vars(self).keys():
            delattr(self, name)
        self.__dict__.update(vars(fresh))
        return self

    def _start(self, model: Any) -> None:
        self.model_ = model

    def _learn(self, X: Any, y: Any, **columns: Any) -> None:
        learn_table(self.model_, X, y, **columns)

    def _checked(self, X: Any) -> Any:
        """The table, as rows if the model reads no tables."""
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            validate_data(self, X, skip_check_array=True, reset=False)
        if is_learner(self.model_):
            return X
        return list(rows(X, getattr(self, "feature_names_in_", None)))

    def _answers(self, verb: str, X: Any) -> Any:
        """A learner's answer for the table, or a list of another model's answers for its rows."""
        X = self._checked(X)
        if is_learner(self.model_):
            return getattr(self.model_, f"{verb}_many")(X)
        return [getattr(self.model_, f"{verb}_one")(x) for x in X]

    @available_if(lambda self: _transforms(self.model))
    def transform(self, X: Any) -> NDArray[np.float64]:
        answers = self._answers("transform", X)
        if isinstance(answers, list):
            answers = [list(answer.values()) for answer in answers]
        return np.asarray(answers, np.float64)


class StreamTransformer(TransformerMixin, _Adapter):
    """A transformer made by `streamlearn.as_sklearn`."""


class StreamRegressor(RegressorMixin, _Adapter):
    """A regressor made by `streamlearn.as_sklearn`."""

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.asarray(self._answers("predict", X), np.float64)


class StreamClassifier(ClassifierMixin, _Adapter):
    """A classifier made by `streamlearn.as_sklearn`."""

    _labels: dict[Hashable, Hashable]  # what the model calls each of `classes_`

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None, **columns: Any
    ) -> Self:
        """Go on learning. A new class may come at any time, so `classes` is optional."""
        return super().partial_fit(X, y, sample_weight, classes=classes, **columns)

    def predict(self, X: Any) -> NDArray[Any]:
        answers = self._answers("predict", X)
        position = {self._labels[name]: at for at, name in enumerate(self.classes_.tolist())}
        return self.classes_[[position[label] for label in frames.to_list(answers, len(answers))]]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of `classes_`."""
        answers = self._answers("predict_proba", X)
        if not isinstance(answers, list):
            answers = rows(np.asarray(answers), self._known_labels())
        labels = [self._labels[name] for name in self.classes_.tolist()]
        table = np.array([[answer.get(label, 0.0) for label in labels] for answer in answers])
        # Two spellings of one label share its probability.
        return table.reshape(-1, len(labels)) / [labels.count(label) for label in labels]

    def _known_labels(self) -> list[Hashable]:
        """Those of the streamlearn model that predicts, in the order of its columns."""
        model = _last_step(self.model_)
        if isinstance(model, EventClassifier):  # which cannot be asked without a time
            return model._state.targets.classes.names()
        return list(model.predict_proba_one({}))

    def _start(self, model: Any) -> None:
        super()._start(model)
        known = self._known_labels() if is_learner(_last_step(model)) else []
        self._set_labels({label: label for label in known})

    def _learn(self, X: Any, y: Any, classes: Any = None, **columns: Any) -> None:
        if y is None:
            raise ValueError("a classifier needs a target to learn")
        names = frames.to_list(y, len(y))
        labels = self._with_classes([*names, *(() if classes is None else classes)])
        super()._learn(X, [labels[name] for name in names], **columns)
        self._set_labels(labels)

    def _with_classes(self, names: Iterable[Any]) -> dict[Hashable, Hashable]:
        new = {name: values.to_label(name) for name in set(names) - self._labels.keys()}
        if self.model._multiclass:
            return self._labels | new
        # River's binary classifiers know only True and False.
        every = [*self._labels, *sorted(new)]
        if len(every) > 2:
            raise ValueError(f"a {type(_last_step(self.model)).__name__} takes only two classes")
        are_flags = set(every) <= {0, 1}
        return {name: bool(name if are_flags else at) for at, name in enumerate(every)}

    def _set_labels(self, labels: dict[Any, Hashable]) -> None:
        self.classes_, self._labels = np.array(sorted(labels)), labels
