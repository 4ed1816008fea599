"""Neighbours that choose their own vote, and know how sure they are."""

from collections.abc import Hashable
from typing import Any, Literal, overload

from river.conf import Interval

from streamlearn._core import frames, params
from streamlearn.metric_learning import _reports
from streamlearn.metric_learning._base import Sample, _MetricLearner, stacked
from streamlearn.metric_learning._neighbor_models import (
    Neighbor,
    _Classifier,
    _NeighborModel,
    _Regressor,
)
from streamlearn.metric_learning._votes.votes import ClassBlend, ValueBlend


class _Adaptive(_NeighborModel):
    def _take(
        self, window_size: int, nominal_attributes: Any, label_delay: int, seed: int | None
    ) -> int:
        """Check and keep the shared arguments. Return the start of the vote's random numbers."""
        self.window_size = params.integer("window_size", window_size)
        self.nominal_attributes = params.nominal(nominal_attributes)
        self.label_delay = params.integer("label_delay", label_delay, 0)
        self.seed = seed
        if self.label_delay >= self.window_size:
            raise ValueError(
                f"label_delay is {label_delay}, so window_size must be larger, not {window_size}: "
                "the vote learns from the stored rows that are older than the delay"
            )
        return params.random_state(0 if seed is None else seed)

    def _explain(self, x: Sample, n_cases: int) -> tuple[Any, str]:
        """What each kind of evidence added, and a table of the cases with the largest shares."""
        n_cases = params.integer("n_cases", n_cases, 0)
        evidence, cases, shares = self._state.explain(x)
        neighbors = [Neighbor._keyed(*case) for case in cases]
        importances = getattr(self.learned_metric, "feature_importances", {})
        return evidence, _reports.cases(neighbors, shares, importances, n_cases)

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """How much each column matters to the answers. The shares sum to 1.

        It is the mean of the column's share of the learned distance, and of its share of what the
        trees say. A fixed distance and a kernel have no such shares, which leaves the trees.
        """
        shares = self._state.tree_importances()
        for column, share in getattr(self.learned_metric, "feature_importances", {}).items():
            shares[column] = shares.get(column, 0) + share
        total = sum(shares.values()) or 1
        return {column: share / total for column, share in shares.items()}


class AdaptiveKNNClassifier(_Adaptive, _Classifier):
    """The first model to try on a table: calibrated probabilities, with no scaler and no tuning.

    It finds the 64 nearest stored rows under a distance that it learns as they arrive. Several
    kinds of evidence then give each class c a score f[c]: votes of about 1, 4, 16 and 64 of those
    rows, votes that favour near copies and recent rows, the class's frequency, two linear models,
    and boosted trees that are fitted to the stored rows. The answer is

        p = softmax(f w),  with the w that minimises the sum of -log p[true class]

    over the rows so far, each scored before it was learned. So one objective chooses the number of
    neighbours, the trust in recent rows and in the global models, and the confidence. It is
    minimised by online Newton steps (Hazan, Agarwal and Kale, "Logarithmic regret algorithms for
    online convex optimization", 2007).

    Parameters
    ----------
    window_size
        How many of the latest rows are kept. A rare class keeps up to 32 older ones in their
        place. It can be changed later.
    metric
        A metric learner, which goes on learning in place; None for a default `MDML`; or
        "euclidean" or "cosine" for that distance on raw values.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.
    label_delay
        How many rows late the labels come. The model then learns how far to trust its evidence
        from what it would have known at the time of the prediction.
    seed
        For the trees' random choices. With None they are still the same on every run.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> from streamlearn.metric_learning import AdaptiveKNNClassifier
    >>> model = AdaptiveKNNClassifier()
    >>> score = evaluate.progressive_val_score(datasets.Phishing(), model, metrics.LogLoss())
    >>> score.get() < 0.25
    True
    """

    def __init__(
        self,
        window_size: int = 10_000,
        metric: _MetricLearner | str | None = None,
        nominal_attributes: Any = "auto",
        label_delay: int = 0,
        seed: int | None = None,
    ) -> None:
        start = self._take(window_size, nominal_attributes, label_delay, seed)
        vote = ClassBlend(self.label_delay, start)
        self._open(self.window_size, metric, self.nominal_attributes, seed, "classification", vote)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"window_size"}

    def _configure(self) -> None:
        self._state.configure(self.window_size, ())

    def debug_one(self, x: Sample, n_cases: int = 5) -> str:
        """Why x gets its answer, as text to print.

        It gives what each kind of evidence adds to the log odds of the likeliest class against
        the next, and the `n_cases` stored rows with the largest shares of the neighbours' vote.
        """
        (probabilities, evidence), cases = self._explain(x, n_cases)
        return _reports.joined(_reports.odds(probabilities, evidence), cases)


class AdaptiveKNNRegressor(_Adaptive, _Regressor):
    """A number and its interval from the nearest rows, with no scaler and no tuning.

    The votes of `AdaptiveKNNClassifier` here give weighted means of the neighbours' targets. Each
    target is also read as it would be at the query: moved along a learned slope, and by boosted
    trees. With m one of these means and f the others' differences from it, the answer is

        m + f . w,  with the w that minimises the squared error

    over the rows so far, each scored before it was learned. The interval is conformal: the
    quantiles of recent errors, each over the error that its neighbours led one to expect (Lei,
    G'Sell, Rinaldo, Tibshirani and Wasserman, "Distribution-free predictive inference for
    regression", 2018).

    The other parameters are those of `AdaptiveKNNClassifier`.

    Parameters
    ----------
    confidence_level
        The share of targets that the intervals are to hold. It can be changed later.

    Examples
    --------
    >>> from river import datasets
    >>> from streamlearn.metric_learning import AdaptiveKNNRegressor
    >>> model = AdaptiveKNNRegressor(confidence_level=0.9)
    >>> held = []
    >>> for x, y in datasets.TrumpApproval():
    ...     held.append(y in model.predict_one(x, with_interval=True))
    ...     model.learn_one(x, y)
    >>> 0.85 < sum(held) / len(held) < 0.95
    True
    """

    def __init__(
        self,
        window_size: int = 10_000,
        metric: _MetricLearner | str | None = None,
        nominal_attributes: Any = "auto",
        label_delay: int = 0,
        seed: int | None = None,
        confidence_level: float = 0.95,
    ) -> None:
        start = self._take(window_size, nominal_attributes, label_delay, seed)
        self.confidence_level = params.share("confidence_level", confidence_level)
        vote = ValueBlend(self.label_delay, start, self.confidence_level)
        self._open(self.window_size, metric, self.nominal_attributes, seed, "regression", vote)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"window_size", "confidence_level"}

    def _configure(self) -> None:
        self._state.configure(self.window_size, (self.confidence_level,))

    @overload
    def predict_one(
        self, x: Sample, with_interval: Literal[False] = False, *, key: Hashable = None
    ) -> float: ...
    @overload
    def predict_one(
        self, x: Sample, with_interval: Literal[True], *, key: Hashable = None
    ) -> Interval: ...
    def predict_one(
        self, x: Sample, with_interval: bool = False, *, key: Hashable = None
    ) -> float | Interval:
        """The prediction, or river's `Interval` around it. river passes on a stream's `key`."""
        if with_interval:
            return Interval(*self._state.interval(x))
        return float(self._state.predict_one(x))

    def predict_many(self, X: Any, with_interval: bool = False) -> Any:
        """`predict_one` for each row. Intervals are two columns, "lower" and "upper"."""
        if not with_interval:
            return super().predict_many(X)
        bounds, _ = stacked(self._state.predict_many(self._to_batch(X), intervals=True))
        return frames.frame_like(X, bounds, ["lower", "upper"])

    def debug_one(self, x: Sample, n_cases: int = 5) -> str:
        """Why x gets its answer, as text to print.

        It gives the parts that add up to the prediction, and the `n_cases` stored rows with the
        largest shares of the neighbours' vote.
        """
        parts, cases = self._explain(x, n_cases)
        return _reports.joined(_reports.sum_of(parts), cases)
