"""Three well-known metric learners, each as another rule over the same rank-one step."""

from typing import Any

from streamlearn._core import params
from streamlearn.metric_learning import _base
from streamlearn.metric_learning._distance.distance import (
    Divergence,
    Frobenius,
    LargeMarginRule,
    LogDet,
    Metric,
    PolaRule,
    ProjectionRule,
    Rule,
    VonNeumann,
)
from streamlearn.metric_learning._states.states import MetricState

# ITML's bounds on squared distance when none are given, in units of half a typical pair's.
RELATIVE_BOUNDS = (2.0, 4.0)


class _Classic(_base._MetricLearner):
    def _build(
        self,
        rule: Rule,
        divergence: Divergence,
        standardize: bool,
        max_rank: int | None,
        n_components: float | None,
        window_size: int,
        nominal_attributes: Any,
    ) -> None:
        self.standardize = params.flag("standardize", standardize)
        self.max_rank = _base.checked_rank(max_rank)
        self.n_components = _base.checked_components(n_components)
        self.window_size = params.integer("window_size", window_size)
        metric = Metric(
            rule, divergence, standardize, self.max_rank, self.n_components, standardize
        )
        self.nominal_attributes = params.nominal(nominal_attributes)
        self._state = MetricState(metric, self.nominal_attributes, self.window_size)


class ITML(_Classic):
    """Information-theoretic metric learning, online.

    A pair that breaks its bound moves M to the minimiser of

        D(M, M_before) + gamma D(u'Mu, bound),

    where D is the LogDet divergence (Davis, Kulis, Jain, Sra and Dhillon, "Information-theoretic
    metric learning", ICML 2007). A large `gamma` makes that the exact projection onto the bound.

    Parameters
    ----------
    gamma
        How firmly each bound is enforced.
    bounds
        The largest squared distance of a similar pair, and the least of a dissimilar one. By
        default they follow the stream's typical pair.
    standardize
        Whether to standardise the features and weigh them by relevance, as `MDML` does.
    max_rank, n_components, window_size, nominal_attributes
        As for `MDML`.

    Examples
    --------
    >>> from streamlearn.metric_learning import ITML
    >>> metric = ITML(gamma=1e12, bounds=(1, 4), standardize=False)
    >>> metric.learn_pair({"a": 3, "b": 4}, {}, True)
    >>> round(metric.distance({"a": 3, "b": 4}, {}), 6)
    1.0
    """

    def __init__(
        self,
        gamma: float = 0.15,
        bounds: tuple[float, float] | None = None,
        *,
        standardize: bool = True,
        max_rank: int | None = 64,
        n_components: float | None = None,
        window_size: int = 1000,
        nominal_attributes: Any = None,
    ) -> None:
        self.gamma = params.real("gamma", gamma, above=True)
        self.bounds = bounds
        if bounds is not None and (not isinstance(bounds, tuple | list) or len(bounds) != 2):
            raise ValueError(f"bounds must be None or a pair (upper, lower), not {bounds!r}")
        upper, lower = bounds or RELATIVE_BOUNDS
        params.real("the first of bounds", upper, 1e-100, 1e100)
        params.real("the second of bounds", lower, upper, 1e100)
        rule = ProjectionRule(self.gamma, upper, lower, bounds is None)
        self._build(
            rule, LogDet(), standardize, max_rank, n_components, window_size, nominal_attributes
        )


class POLA(_Classic):
    """The pseudo-metric online learning algorithm.

    M and the threshold mu take the smallest step that brings the pair's hinge loss
    `max(0, 1 - y (mu - u'Mu))` to zero, and M is projected onto the positive semidefinite cone
    (Shalev-Shwartz, Singer and Ng, "Online and batch learning of pseudo-metrics", ICML 2004).
    It follows every pair, wrong ones too, so prefer `MDML` for noisy labels.

    Parameters
    ----------
    relaxation
        Shortens the step to `loss / (|u|^4 + 1 + relaxation)`.
    standardize
        Whether to standardise the features and weigh them by relevance, as `MDML` does.
    max_rank, n_components, window_size, nominal_attributes
        As for `MDML`.

    Examples
    --------
    >>> from streamlearn.metric_learning import POLA
    >>> metric = POLA(standardize=False)
    >>> metric.learn_pair({"a": 2, "b": 0}, {}, True)
    >>> metric.predict_pair({"a": 2}, {}), metric.predict_pair({"b": 2}, {})
    (True, False)
    """

    def __init__(
        self,
        relaxation: float = 0.0,
        *,
        standardize: bool = True,
        max_rank: int | None = 64,
        n_components: float | None = None,
        window_size: int = 1000,
        nominal_attributes: Any = None,
    ) -> None:
        self.relaxation = params.real("relaxation", relaxation)
        rule = PolaRule(self.relaxation)
        self._build(
            rule, Frobenius(), standardize, max_rank, n_components, window_size, nominal_attributes
        )


class LMNN(_Classic):
    """Large-margin nearest neighbours, online.

    For a row with three nearest neighbours j of its class and three l of others, it descends

        pull mean_j d_j^2 + (1 - pull) mean_jl max(0, margin + d_j^2 - d_l^2)

    (Weinberger and Saul, "Distance metric learning for large margin nearest neighbor
    classification", JMLR 2009) by one rank-one von Neumann step a neighbour. The margin is half
    a typical pair's squared length. A lone pair has no triplet, and takes `MDML`'s hinge step.

    Parameters
    ----------
    eta
        The step size.
    pull
        The weight of the pull on a row's own class, from 0 to 1.
    standardize
        Whether to standardise the features and weigh them by relevance, as `MDML` does.
    max_rank, n_components, window_size, nominal_attributes
        As for `MDML`.

    Examples
    --------
    >>> from river import datasets
    >>> from streamlearn.metric_learning import LMNN
    >>> metric = LMNN(n_components=2)
    >>> for x, y in datasets.ImageSegments().take(500):
    ...     metric.learn_one(x, y)
    >>> list(metric.transform_one(x))
    [0, 1]
    """

    def __init__(
        self,
        eta: float = 1.5,
        pull: float = 0.1,
        *,
        standardize: bool = True,
        max_rank: int | None = 64,
        n_components: float | None = None,
        window_size: int = 1000,
        nominal_attributes: Any = None,
    ) -> None:
        self.eta = params.real("eta", eta, 0, 1e30, above=True)
        self.pull = params.real("pull", pull, 0, 1)
        rule = LargeMarginRule(self.eta, self.pull)
        self._build(
            rule,
            VonNeumann(True),
            standardize,
            max_rank,
            n_components,
            window_size,
            nominal_attributes,
        )
