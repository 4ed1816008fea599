"""Mirror descent for metric learning, on the features themselves or through a kernel."""

import warnings
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, Self

from streamlearn._core import frames, params, values
from streamlearn.metric_learning import _base
from streamlearn.metric_learning._distance.distance import (
    AdaptiveRule,
    Divergence,
    Frobenius,
    Gaussian,
    Kernel,
    KernelMetric,
    LogDet,
    Metric,
    MirrorRule,
    Polynomial,
    VonNeumann,
)
from streamlearn.metric_learning._states.states import MetricState

LOSSES = ("hinge", "squared", "logistic", "exponential")
DIVERGENCES = ("frobenius", "von_neumann", "logdet")
KERNELS = ("rbf", "polynomial", "linear")
TASKS = ("classification", "regression")
MANY_CLASSES = 200  # whole numbers that take more values than this are probably counts


class _MirrorDescent(_base._MetricLearner):
    """The parameters of the step, which the linear and the kernel form share."""

    _rule: MirrorRule

    def _set_step(
        self, loss: str, divergence: str, eta: float, rho: float, n_pairs: int, seed: int | None
    ) -> None:
        self.loss = params.choice("loss", loss, LOSSES)
        self.divergence = params.choice("divergence", divergence, DIVERGENCES)
        self.eta = params.real("eta", eta, 0, 1e30, above=True)
        self.rho = params.real("rho", rho, 0, 1e30)
        self.n_pairs = params.integer("n_pairs", n_pairs, 1, 3)
        self.seed = None if seed is None else params.random_state(seed)

    def _random_state(self) -> int:
        return self.seed or 0

    def _adaptive_rule(self) -> MirrorRule:
        return AdaptiveRule(self.loss, self.eta, self.rho, self.n_pairs, self._random_state())

    def _mirror(self, signed: bool) -> Divergence:
        if self.divergence == "von_neumann":
            return VonNeumann(signed)
        return Frobenius() if self.divergence == "frobenius" else LogDet()

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"eta", "rho"}

    def _configure(self) -> None:
        self._rule.eta, self._rule.rho = self.eta, self.rho


class MDML(_MirrorDescent):
    """A Mahalanobis distance learned by mirror descent, one rank-one update at a time.

    For a pair with difference u, and y = +1 if it is similar or -1 if not, it descends

        loss(y (mu - u'Mu)) + rho trace(M)

    over positive semidefinite M and a threshold mu >= 1 (Kunapuli and Shavlik, "Mirror descent
    for metric learning: a unified approach", ECML 2012). The defaults need no scaling and no
    tuning: features are standardised and weighted by their relevance, and steps are measured
    against a typical pair. `MDML.published` is the paper's algorithm as it stands.

    Parameters
    ----------
    loss
        "hinge", "squared", "logistic" or "exponential".
    divergence
        "von_neumann", "frobenius" or "logdet". Only "frobenius" makes eigenvalues exactly zero.
    eta
        The step size.
    rho
        The strength of the trace-norm shrinking.
    max_rank
        How many eigenvalues may differ from the one that all other directions share. It bounds
        time and memory. None sets no bound, and allows 2,000 features.
    n_components
        Cut the embedding to the directions that best tell similar pairs from dissimilar ones: a
        count, or a float for as many as hold that share of the trace.
    seed
        Picks among a row's neighbours. None is the same as 0, so a run can always be repeated.
    n_pairs
        How many similar and how many dissimilar pairs a labelled row gives, from 1 to 3.
    window_size
        How many labelled rows are kept to pair with.
    adaptive
        False gives the published step, on raw values and with all three pairs of each kind.
    signed
        For "von_neumann": shrink log M towards zero from both sides, so that a direction can be
        turned down. False keeps every eigenvalue at 1 or more, as published.
    nominal_attributes
        The features that hold categories, beside those that hold text: a list of names.
    task
        "classification" or "regression": whether the target of `learn_one` is a class, or a number
        that similar rows are close in.
    average
        Measure with the mean of the matrices that the steps have passed through, which is what the
        theory of mirror descent bounds. It is steadier, and slower to follow drift.

    Examples
    --------
    Only the height tells these classes apart:

    >>> import random
    >>> from streamlearn.metric_learning import MDML
    >>> rng = random.Random(0)
    >>> metric = MDML()
    >>> for _ in range(1000):
    ...     x = {"height": rng.gauss(1.7, 0.1), "income": rng.gauss(30_000, 9_000)}
    ...     metric.learn_one(x, x["height"] > 1.7)
    >>> metric.feature_importances["height"] > 0.99
    True
    >>> metric.predict_pair({"height": 1.5, "income": 30_000}, {"height": 1.9, "income": 30_000})
    False
    """

    def __init__(
        self,
        loss: str = "hinge",
        divergence: str = "von_neumann",
        eta: float = 0.75,
        rho: float = 0.0005,
        max_rank: int | None = 32,
        n_components: float | None = None,
        seed: int | None = None,
        *,
        n_pairs: int = 1,
        window_size: int = 1000,
        adaptive: bool = True,
        signed: bool = True,
        nominal_attributes: Any = None,
        task: str = "classification",
        average: bool = False,
    ) -> None:
        self._set_step(loss, divergence, eta, rho, n_pairs, seed)
        self.max_rank = _base.checked_rank(max_rank)
        self.n_components = _base.checked_components(n_components)
        self.window_size = params.integer("window_size", window_size)
        self.adaptive = params.flag("adaptive", adaptive)
        self.signed = params.flag("signed", signed)
        self.task = params.choice("task", task, TASKS)
        self.average = params.flag("average", average)
        self._rule = self._adaptive_rule() if adaptive else MirrorRule(loss, self.eta, self.rho)
        metric = Metric(
            self._rule,
            self._mirror(signed),
            adaptive,
            self.max_rank,
            self.n_components,
            weighs_features=adaptive,
            averages=self.average,
        )
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._doubts_classes = True
        self._state = MetricState(metric, self.nominal_attributes, self.window_size, self.task)

    def learn_one(self, x: _base.Sample, y: Any, w: float = 1.0) -> None:  # type: ignore[override]
        """Learn from a row of weight `w` and its target, paired with its nearest in the window."""
        if self.task == "regression":
            self._state.learn_one(x, values.to_target(y), values.to_weight(w))
        else:
            super().learn_one(x, y, w)
            self._doubt_classes((y,))

    def learn_many(self, X: Any, y: Any, w: Any = 1.0) -> None:  # type: ignore[override]
        """`learn_one` for each row."""
        batch = frames.to_batch(X, self._state.features)
        read = frames.to_targets if self.task == "regression" else self._label_reader.many
        targets: Any = read(y, len(batch))
        self._state.learn_many(batch, targets, frames.to_weights(w, len(batch)))
        if self.task == "classification":
            self._doubt_classes(targets)

    def _doubt_classes(self, labels: Sequence[Any]) -> None:
        """Warn, once, of classes that look like quantities."""
        if not self._doubts_classes:
            return
        many = self._state.classes(MANY_CLASSES)
        if many or any(isinstance(y, float) and not y.is_integer() for y in labels):
            vars(self)["_doubts_classes"] = False
            if all(isinstance(y, Real) for y in many or ()):
                warnings.warn(
                    "MDML takes each different number in its target for a class. If the target is "
                    'a quantity, use MDML(task="regression")',
                    stacklevel=3,
                )

    @classmethod
    def published(cls, loss: str, divergence: str, eta: float, rho: float, **others: Any) -> Self:
        """The paper's algorithm exactly: raw values, M = I at first, and steps of eta / sqrt(t).

        Other keywords are those of `MDML`, such as `n_components`.
        """
        settings: dict[str, Any] = {"max_rank": None, "signed": False} | others
        return cls(loss, divergence, eta, rho, adaptive=False, **settings)


class KernelMDML(_MirrorDescent):
    """`MDML` in the feature space of a kernel, for classes that no linear map separates.

    A row's coordinates are its kernel values against `budget` points sampled from the recent
    stream, whitened (Williams and Seeger, "Using the Nystrom method to speed up kernel machines",
    2001). Features are standardised, and the kernel's width follows their spread. `matrix`,
    `components` and the embedding are in those coordinates, which are numbered from 0.

    Parameters
    ----------
    kernel
        "rbf", "polynomial" or "linear".
    budget
        The number of basis points.
    width
        The RBF kernel's width, as a multiple of the median distance from the centre.
    degree
        The polynomial kernel's degree.
    loss, divergence, eta, rho, n_components, seed, n_pairs, window_size, nominal_attributes
        As for `MDML`.

    Examples
    --------
    >>> import random
    >>> from streamlearn.metric_learning import KernelMDML
    >>> rng = random.Random(0)
    >>> metric = KernelMDML()
    >>> for _ in range(2000):
    ...     x = {j: rng.gauss(0, 1) for j in range(10)}
    ...     metric.learn_one(x, sum(value**2 for value in x.values()) > 9)
    >>> inner, other_inner, outer = {0: 1.5}, {0: -1.5}, {0: 4.5}
    >>> metric.distance(inner, other_inner) < metric.distance(inner, outer)
    True
    """

    def __init__(
        self,
        kernel: str = "rbf",
        budget: int = 64,
        *,
        width: float = 1.0,
        degree: int = 2,
        loss: str = "hinge",
        divergence: str = "von_neumann",
        eta: float = 0.75,
        rho: float = 0.0,
        n_components: float | None = None,
        seed: int | None = None,
        n_pairs: int = 2,
        window_size: int = 1000,
        nominal_attributes: Any = None,
    ) -> None:
        self._set_step(loss, divergence, eta, rho, n_pairs, seed)
        self.kernel = params.choice("kernel", kernel, KERNELS)
        self.budget = params.integer("budget", budget, 1, 1000)
        self.width = params.real("width", width, 1e-3, 1e3)
        self.degree = params.integer("degree", degree, 1, 5)
        self.n_components = _base.checked_components(n_components)
        self.window_size = params.integer("window_size", window_size)
        self._rule = self._adaptive_rule()
        kernels = Gaussian(self.width), Polynomial(self.degree), Kernel()
        metric = KernelMetric(
            kernels[KERNELS.index(kernel)],
            self.budget,
            self._random_state(),
            self._rule,
            self._mirror(signed=True),
            self.n_components,
        )
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._state = MetricState(metric, self.nominal_attributes, self.window_size)

    def _embedder(self) -> MetricState:
        return self._state

    @property
    def feature_importances(self) -> dict[Hashable, float]:
        """Not available: a kernel mixes the features."""
        raise AttributeError("a kernel metric has no weight for each feature: use MDML for that")
