"""A multi-label classifier that scores pairs of labels."""

import copy
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from river import base

from streamlearn._core import frames, params, values
from streamlearn._core.labels import LabelReader
from streamlearn._core.learner import Learner
from streamlearn.penalties import Penalty
from streamlearn.structured._label_state import LabelState
from streamlearn.structured._penalty import resolved

_ALPHA = 1e-3  # for a penalty that is given none


class MultiLabelM3N(Learner, base.MultiLabelClassifier):
    """A max-margin Markov network over labels, all of whose pairs may interact [1]_.

    A set of labels scores the sum of a linear function of the features for each label, and a
    weight for each pair of labels. FTRL minimises the mean of
    `max_y' [score(y') + Hamming(y', y)] - score(y)`, with the maximum taken over AD3's relaxation,
    plus the penalties. Features are standardised inside. There may be up to 512 labels, and one
    that a sample leaves out is false.

    Parameters
    ----------
    penalty
        On the weights of the standardised features. None is no penalty; an alpha of None is 1e-3.
    pair_alpha
        The strength of the lasso on the pairs. A pair whose weight is zero costs nothing to decode.
    learning_rate
        The size of a feature's first steps. They shrink as its gradients add up.
    max_features
        The most features to keep track of. Beyond it the least useful are forgotten.
    nominal_attributes
        The names of features whose numbers are categories. Text is a category anyway.

    References
    ----------
    .. [1] Finley and Joachims (2008). Training structural SVMs when exact inference is
       intractable. ICML.

    Examples
    --------
    >>> from streamlearn.structured import MultiLabelM3N
    >>> model = MultiLabelM3N()
    >>> for rain in [0, 9, 1, 7] * 20:
    ...     labels = {"wet": rain > 5, "umbrella": rain > 5, "dry": rain < 5}
    ...     model.learn_one({"rain": rain}, labels)
    >>> model.predict_one({"rain": 8})
    {'wet': True, 'umbrella': True, 'dry': False}
    """

    _state: LabelState

    def __init__(
        self,
        penalty: Penalty | None = None,
        pair_alpha: float = 1e-3,
        learning_rate: float = 0.5,
        max_features: int = 2**18,
        nominal_attributes: Any = None,
    ) -> None:
        self.penalty = penalty
        self.pair_alpha = params.real("pair_alpha", pair_alpha)
        self.learning_rate = params.real("learning_rate", learning_rate, 1e-6, 1e6)
        self.max_features = params.integer("max_features", max_features)
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._state = LabelState(
            resolved(penalty, _ALPHA),
            self.pair_alpha,
            self.learning_rate,
            self.max_features,
            self.nominal_attributes,
        )

    def learn_one(self, x: Any, y: Mapping[Any, bool], w: float = 1.0) -> None:
        """Learn from a row and its `{label: bool}`. `w` is its weight against the other rows'."""
        self._state.learn(x, _to_flags(y, self._label_reader), values.to_weight(w))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:
        """Learn from each row in turn. `y` has a column for each label, or is a list of dicts.

        `w` is one weight a row, or one for all.
        """
        batch = frames.to_batch(X, self._state.features)
        if y is None:
            raise ValueError("the target is missing: give a row of labels for each row of X")
        if not isinstance(y, list | tuple) or all(isinstance(r, list | tuple) for r in y):
            labels, table = frames.to_table(y, "target")
            rows = table if isinstance(table, np.ndarray) else table.toarray()
            y = [dict(zip(labels, row, strict=True)) for row in rows.tolist()]
        frames.check_length(len(y), batch.n_rows)
        targets = [_to_flags(flags, self._label_reader, row) for row, flags in enumerate(y)]
        self._state.learn_batch(batch.labelled(targets, frames.to_weights(w, batch.n_rows)))

    def predict_one(self, x: Any, **kwargs: Any) -> dict[Any, bool]:
        """The best set of labels, as `{label: bool}`."""
        return self._state.predict(x)

    def predict_many(self, X: Any) -> Any:
        """A column for each label: a frame like `X`, or an array in their order of arrival."""
        labels, answers = self._state.predict_batch(frames.to_batch(X, self._state.features))
        return frames.frame_like(X, answers, labels)

    @property
    def pair_scores(self) -> dict[tuple[Hashable, Hashable], float]:
        """What two labels gain by being true together, in both orders, without the zeros."""
        scores = self._state.pair_scores()
        return scores | {(b, a): score for (a, b), score in scores.items()}

    @property
    def wild_counts(self) -> dict[Hashable, int]:
        """For each feature that has had values far outside its usual range, how many."""
        return self._state.wild_counts()

    def _learned(self) -> dict[str, int]:
        return dict(zip(("rows", "features", "labels"), self._state.sizes(), strict=True))

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


def _to_flags(y: Any, reader: LabelReader, row: int | None = None) -> dict[Hashable, bool]:
    if not hasattr(y, "items"):
        subject = values.describe("the target", None, row)
        if values.is_null(y):
            raise ValueError(f"{subject} is missing: skip this sample, or only predict on it")
        raise TypeError(f"{subject} must be {{label: bool}}, not a {type(y).__name__}")
    flags: dict[Hashable, bool] = {}
    for label, flag in y.items():
        if type(flag) is not bool:
            if (number := values.to_target(flag, label, row)) not in (0, 1):
                subject = values.describe("the target", label, row)
                raise ValueError(f"{subject} is {flag}, but a label is true or false")
            flag = number == 1
        name = reader.one(label, row) if isinstance(label, str) else label
        flags[name] = flag or flags.get(name, False)
    return flags
