"""The verbs that every metric learner has."""

import copy
import warnings
from collections.abc import Hashable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from river import base

from streamlearn._core import frames, notices, params, values
from streamlearn._core.learner import Learner
from streamlearn.metric_learning._states.states import Identity, MetricState

Sample = Mapping[Any, Any] | NDArray[Any]


# A river pipeline skips its last step's `transform_many` unless that is a MiniBatchTransformer.
class _MetricLearner(
    Learner,
    base.MiniBatchSupervisedTransformer,
    base.MiniBatchTransformer,
    base.SupervisedTransformer,
):
    """Learns a Mahalanobis distance from pairs, triplets or labelled rows, and embeds rows."""

    _state: MetricState
    n_components: float | None
    nominal_attributes: Any

    def learn_pair(self, x: Sample, z: Sample, y: bool | int) -> None:
        """Learn that two rows are similar (True or 1) or dissimilar (False, 0 or -1)."""
        self._state.learn_pair(x, z, _to_sign(y))

    def learn_pairs(self, X: Any, Z: Any, y: Any) -> None:
        """`learn_pair` for each row of X with the same row of Z."""
        batch = frames.to_paired_batch(X, Z, self._state.features)
        signs = [_to_sign(given, row) for row, given in enumerate(frames.to_list(y, len(batch)))]
        self._state.learn_pairs(batch, np.array(signs, np.float64))

    def learn_triplet(self, anchor: Sample, positive: Sample, negative: Sample) -> None:
        """Learn that `anchor` is like `positive` and unlike `negative`."""
        self._state.learn_triplet(anchor, positive, negative)

    def learn_one(self, x: Sample, y: Hashable, w: float = 1.0) -> None:  # type: ignore[override]
        """Learn from a row of weight `w` and its class, paired with its nearest in the window."""
        self._state.learn_one(x, self._label_reader.one(y), values.to_weight(w))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:  # type: ignore[override]
        """`learn_one` for each row."""
        batch = frames.to_batch(X, self._state.features)
        labels = self._label_reader.many(y, len(batch))
        self._state.learn_many(batch, labels, frames.to_weights(w, len(batch)))

    def distance(self, x: Sample, z: Sample) -> float:
        """The learned distance. Features that the model has not learned from are left out."""
        return self._state.distance(x, z)[0]

    def predict_pair(self, x: Sample, z: Sample) -> bool | None:
        """Whether the squared distance is within `threshold`; None before any learning."""
        distance, threshold = self._state.distance(x, z)
        return None if threshold is None else distance * distance <= threshold

    def predict_proba_pair(self, x: Sample, z: Sample) -> dict[bool, float]:
        """The probabilities that two rows are similar (True) and that they are not (False).

        They are calibrated on the distances that recent pairs had before they were learned. After
        labelled rows, "similar" means of the same class.
        """
        similar = self._state.pair_probability(x, z)
        return {False: 1 - similar, True: similar}

    def transform_one(self, x: Sample) -> dict[Any, float]:
        """Embed a row, so that the Euclidean distance of two embeddings is the learned one.

        The result is keyed by the feature names, or by 0, 1, ... with `n_components`. Either
        way it moves smoothly as the metric learns, so another learner can follow it. Before any
        learning, the full embedding is the row itself.
        """
        return self._embedder().transform_one(x)

    def transform_many(self, X: Any) -> Any:
        """`transform_one` for each row: a frame for a frame, and otherwise an array.

        Before any learning, the rows are standardised among themselves, as the metric will
        standardise them. So a pipeline's first batch is like its later ones.
        """
        embedder = self._embedder()
        embedded, names = stacked(embedder.transform_many(frames.to_batch(X, embedder.features)))
        if isinstance(embedder, Identity):
            standardizes = len(embedded) > 1 and self._state.metric.standardize
            embedded = _standardized(embedded) if standardizes else np.nan_to_num(embedded)
        elif len(embedded) > 1 and not self._state.has_learned():
            warnings.warn(notices.of_untrained_step(self), stacklevel=2)
        if not hasattr(X, "columns") and set(names) == set(range(len(names))):
            return embedded[:, np.argsort(np.array(names, int))]
        return frames.frame_like(X, embedded, names)

    @property
    def feature_names(self) -> list[Hashable]:
        """The features, in order of arrival."""
        return self._state.feature_names()

    @property
    def matrix(self) -> NDArray[np.float64]:
        """M in raw units, ordered as `feature_names`: `distance(x, z)**2 == u @ matrix @ u`."""
        return self._state.readout().matrix()

    @property
    def eigenvalues(self) -> NDArray[np.float64]:
        """The spectrum, descending. It is that of `matrix`, on standardised features if any."""
        return self._state.readout().eigenvalues()

    @property
    def components(self) -> NDArray[np.float64]:
        """L with `L.T @ L == matrix`, strongest row first, or the `n_components` rows kept.

        `X @ L.T` has the distances of `transform_many(X)`, but another basis: do not mix the two.
        """
        if self.n_components is None:
            return self._state.readout().components()
        return self._state.cut().components()

    @property
    def rank(self) -> int:
        """How many eigenvalues are not zero."""
        return self._state.readout().rank()

    @property
    def threshold(self) -> float:
        """The learned squared distance that divides similar from dissimilar pairs."""
        return self._state.threshold()

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """Each feature's share of the diagonal of the standardised metric; they sum to 1."""
        return self._state.readout().importances()

    @property
    def wild_counts(self) -> dict[Hashable, int]:
        """How many of each feature's values lay far outside its usual range."""
        return self._state.wild_counts()

    def _embedder(self) -> MetricState | Identity:
        if self._state.has_learned() or self.n_components is not None:
            return self._state
        return Identity(self.nominal_attributes)

    def _lend_state(self, nominal: Any) -> MetricState:
        """For a neighbour model, whose `nominal_attributes` then hold here too."""
        ours = self.nominal_attributes
        if nominal is None or nominal == ours or (nominal == "auto" and ours is not None):
            return self._state
        if isinstance(ours, list) and set(ours) != set(nominal):
            raise ValueError(
                f"nominal_attributes is {nominal!r} for the model and {ours!r} for its metric: "
                "give it to one of them"
            )
        self._state.set_nominal(nominal)
        vars(self)["nominal_attributes"] = nominal
        return self._state

    def _learned(self) -> dict[str, int]:
        return self._state.learned()

    def _merge(self, models: list[Self]) -> None:
        self._state.merge([copy.deepcopy(model)._state for model in models])


def stacked(runs: list[tuple[NDArray[np.float64], list[Any]]]) -> tuple[NDArray[Any], list[Any]]:
    """One table from a batch's runs. Columns that another thread added meanwhile start as zeros."""
    names = runs[-1][1]
    if all(theirs == names for _, theirs in runs):
        return np.concatenate([table for table, _ in runs]), names
    names = list(dict.fromkeys(name for _, theirs in runs for name in theirs))
    position = {name: i for i, name in enumerate(names)}
    tables = [np.zeros((len(table), len(names))) for table, _ in runs]
    for widened, (table, theirs) in zip(tables, runs, strict=True):
        widened[:, [position[name] for name in theirs]] = table
    return np.concatenate(tables), names


def _standardized(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """A missing value is the mean, and a column that is mostly zero has a wider unit."""
    known = np.ma.masked_invalid(table)
    widening = np.ma.sqrt(np.ma.minimum(2 * (known != 0).mean(axis=0), 1))
    varies = known.min(axis=0) < known.max(axis=0)
    return np.ma.filled((known - known.mean(axis=0)) * varies * widening / known.std(axis=0), 0.0)


def checked_rank(max_rank: Any) -> int | None:
    return None if max_rank is None else params.integer("max_rank", max_rank, 1, 1000)


def checked_components(n_components: Any) -> float | None:
    """`n_components` as None, an int for a count, or a float for a share of the energy."""
    if n_components is None:
        return None
    try:
        if isinstance(n_components, float | np.floating):
            return params.real("n_components", n_components, 0, 1, above=True)
        return params.integer("n_components", n_components)
    except ValueError:
        raise ValueError(
            "n_components must be None, a count of at least 1, or a share of the energy above 0 "
            f"and at most 1.0, not {n_components!r}"
        ) from None


def _to_sign(y: Any, row: int | None = None) -> float:
    if isinstance(y, bool | np.bool_):
        return 1.0 if y else -1.0
    if isinstance(y, int | float | np.number) and y in (1, 0, -1):
        return float(y) or -1.0
    raise ValueError(
        f"{values.describe('the target', None, row)} is {y!r}: a pair is similar (True or 1) or "
        "dissimilar (False, 0 or -1)"
    )
