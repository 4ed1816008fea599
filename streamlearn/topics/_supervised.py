"""River's verbs for a topic model that also predicts."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import frames, params, values
from streamlearn.topics._base import Counts, _DocumentModel, _TopicModel
from streamlearn.topics._heads import ClassHead, Head, TargetHead


class _DocumentClassifier(_DocumentModel, base.MiniBatchClassifier):
    def predict_proba_one(self, x: Counts, **kwargs: Any) -> dict[Any, float]:
        """Each class's probability."""
        probabilities, classes = self._state.predict_one(x)
        return dict(zip(classes, probabilities, strict=True))

    def predict_proba_many(self, X: Any) -> Any:
        """`predict_proba_one` for each row, with the classes in order of arrival."""
        return frames.frame_like(X, *self._state.predict_many(frames.to_batch(X)))

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        probabilities, classes = self._state.predict_many(frames.to_batch(X))
        return frames.labels_like(X, probabilities, classes)

    @property
    def _multiclass(self) -> bool:
        return True


# A pipeline passes y only to a supervised transformer, and its `transform_many` silently skips a
# last step that is not a MiniBatchTransformer. So all three bases are needed.
class _Supervised(  # type: ignore[misc]
    _TopicModel,
    base.MiniBatchSupervisedTransformer,
    base.MiniBatchTransformer,
    base.SupervisedTransformer,
):
    _takes_unlabelled = True

    def _set_margin(self, C: float, supervision: float) -> None:
        self.C = params.real("C", C, 0, 1e6, above=True)
        self.supervision = params.real("supervision", supervision, 0, 1e6)

    def _head_settings(self) -> tuple[int, float, float, float]:
        return self.n_topics, self.C, self.supervision, self.horizon or math.inf


class _TopicClassifier(_DocumentClassifier, _Supervised):
    def _new_head(self) -> Head:
        return ClassHead(*self._head_settings())

    def learn_one(self, x: Counts, y: Hashable = None) -> None:
        """Learn from a document and its class. With None for a class, only the topics learn."""
        self._state.learn_one(x, None if y is None else values.to_label(y))

    def learn_many(self, X: Any, y: Any = None) -> None:
        """`learn_one` for each row."""
        batch = frames.to_batch(X)
        given = [None] * len(batch) if y is None else frames.to_list(y, len(batch))
        labels = [c if c is None else values.to_label(c, i) for i, c in enumerate(given)]
        self._state.learn_many(batch, labels)

    @property
    def weights(self) -> dict[Hashable, NDArray[np.float64]]:
        """For each class, the score that each topic gives it."""
        exported = self._state.export()
        return dict(zip(exported["labels"], exported["head"]["averages"], strict=True))


class _TopicRegressor(base.MiniBatchRegressor, _Supervised):
    def _set_loss(self, form: str, epsilon: float) -> None:
        self.form = params.choice("form", form, ("partial", "full"))
        self.epsilon = params.real("epsilon", epsilon)

    def _new_head(self) -> Head:
        return TargetHead(*self._head_settings(), self.epsilon, self.form == "full")

    def learn_one(self, x: Counts, y: Any = None) -> None:
        """Learn from a document and its target. With None for a target, only the topics learn."""
        self._state.learn_one(x, None if y is None else values.to_target(y))

    def learn_many(self, X: Any, y: Any = None) -> None:
        """`learn_one` for each row."""
        batch = frames.to_batch(X)
        given = [None] * len(batch) if y is None else frames.to_list(y, len(batch))
        targets = [t if t is None else values.to_target(t, None, i) for i, t in enumerate(given)]
        self._state.learn_many(batch, targets)

    def predict_one(self, x: Counts) -> float:
        """The predicted target: the mean one, if no word is known."""
        return self._state.predict_one(x)[0][0]

    def predict_many(self, X: Any) -> Any:
        """`predict_one` for each row."""
        return frames.series_like(X, self._state.predict_many(frames.to_batch(X))[0][:, 0])

    @property
    def weights(self) -> NDArray[np.float64]:
        """For each topic, the prediction for a document of that topic alone."""
        head = self._state.export()["head"]
        return head["mean"] + np.sqrt(head["variance"]) * head["averages"][0]
