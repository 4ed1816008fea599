"""River's verbs for a topic model that also predicts."""

import copy
import math
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import frames, params, values
from streamlearn.topics._base import Counts, _DocumentModel, _TopicModel
from streamlearn.topics._kernels import ClassHead, Head, TargetHead
from streamlearn.topics._lifecycle import numbering

# The batch that an untrained model last transformed, by its id, and the shares that it gave.
_FIRST_BATCHES: weakref.WeakKeyDictionary[Any, tuple[int, NDArray[np.float64]]]
_FIRST_BATCHES = weakref.WeakKeyDictionary()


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

    def transform_many(self, X: Any, *, n_threads: int = 1) -> Any:
        """`transform_one` for each row. The answer is the same for any number of threads.

        A pipeline transforms a batch before this step learns it. So before any learning, the
        shares are those of a copy that has learned the rows without their targets. If the same
        batch is learned next, each topic takes the number of the copy's that is most like it.
        """
        batch = frames.to_batch(X)
        if len(batch) < 2 or self._state.sizes()[0]:
            return self._shares(X, batch, n_threads, None)
        n_threads = params.integer("n_threads", n_threads, 1, 1024)
        state = copy.deepcopy(self)._state
        state.learn_many(batch, None)
        shares = state.transform_many(frames.to_batch(X), n_threads)
        _FIRST_BATCHES[self] = id(X), shares.copy()
        return frames.frame_like(X, shares, list(range(self.n_topics)))

    def _learn_weighted(self, X: Any, labels_of: Callable[[int], list[Any]], w: Any) -> None:
        identity, told = _FIRST_BATCHES.pop(self, (None, None))
        is_first = not self._state.sizes()[0]
        super()._learn_weighted(X, labels_of, w)
        if told is None or identity != id(X) or not is_first:
            return
        shares = self._state.transform_many(frames.to_batch(X))
        if shares.shape == told.shape:
            export, state = self._state.export(), self._new_state()
            numbering.renumber(export, shares, told, self.seed_words or ())
            state.restore(export)
            self._state = state

    def debug_one(self, x: Counts) -> str:
        """A document's five largest topics, with their top words, and then the prediction."""
        shares, words = self.transform_one(x), self.top_words(5)
        largest = sorted(filter(shares.__getitem__, shares), key=lambda topic: -shares[topic])[:5]
        lines = [f"{shares[k]:4.0%} topic {k}: {', '.join(map(str, words[k]))}" for k in largest]
        return "\n".join([*lines, f"Prediction: {self.predict_one(x)}"])  # type: ignore[attr-defined]


class _TopicClassifier(_DocumentClassifier, _Supervised):
    def _new_head(self) -> Head:
        return ClassHead(*self._head_settings())

    def learn_one(self, x: Counts, y: Hashable = None, w: float = 1.0) -> None:
        """Learn from a document and its class. With None for a class, only the topics learn.

        The weight `w` counts as a multiple of the mean weight so far.
        """
        self._state.learn_one(
            x, None if y is None else self._label_reader.one(y), values.to_weight(w)
        )

    def learn_many(self, X: Any, y: Any = None, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one weight, or one a row."""
        self._learn_weighted(X, lambda n_rows: _optional(y, n_rows, self._label_reader.one), w)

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

    def learn_one(self, x: Counts, y: Any = None, w: float = 1.0) -> None:
        """Learn from a document and its target. With None for a target, only the topics learn.

        The weight `w` counts as a multiple of the mean weight so far.
        """
        self._state.learn_one(x, None if y is None else values.to_target(y), values.to_weight(w))

    def learn_many(self, X: Any, y: Any = None, w: Any = 1.0) -> None:
        """`learn_one` for each row. `w` is one weight, or one a row."""
        self._learn_weighted(X, lambda n_rows: _optional(y, n_rows, values.to_target), w)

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
        _, mean, variance = head["moments"]
        weights = mean + np.sqrt(variance) * head["averages"][0]
        return weights + (head["usual_target"] - head["usual_shares"] @ weights)

    @property
    def word_effects(self) -> dict[Hashable, float]:
        """The few words that move the target far more than their topics say, and what each adds."""
        return self._state.effects_by_word()


def _optional(y: Any, n_rows: int, check: Callable[..., Any]) -> list[Any]:
    """The checked labels of a batch, of which any, or all, may be None."""
    given = [None] * n_rows if y is None else frames.to_list(y, n_rows)
    return [None if label is None else check(label, row=row) for row, label in enumerate(given)]
