"""Mirror descent for metric learning."""

from typing import Any, Self

from streamlearn._core import params
from streamlearn.metric_learning._base import _MetricLearner, checked_components
from streamlearn.metric_learning._divergences import Frobenius, LogDet, VonNeumann
from streamlearn.metric_learning._metric import Metric
from streamlearn.metric_learning._neighborhood import Neighborhood
from streamlearn.metric_learning._rules import AdaptiveRule, MirrorRule

LOSSES = ("hinge", "squared", "logistic", "exponential")
DIVERGENCES = ("frobenius", "von_neumann", "logdet")


class MDML(_MetricLearner):
    """A Mahalanobis distance learned by mirror descent, one rank-one update at a time.

    For a pair with difference u, and y = +1 if it is similar or -1 if not, it descends

        loss(y (mu - u'Mu)) + rho trace(M)

    over positive semidefinite M and a threshold mu >= 1 (Kunapuli and Shavlik, "Mirror descent
    for metric learning: a unified approach", ECML 2012).
    """

    def __init__(
        self,
        loss: str = "hinge",
        divergence: str = "von_neumann",
        eta: float = 0.5,
        rho: float = 0.0,
        max_rank: int | None = 64,
        n_components: float | None = None,
        seed: int | None = None,
        *,
        adaptive: bool = True,
        signed: bool = True,
        window_size: int = 1000,
    ) -> None:
        self.loss = params.choice("loss", loss, LOSSES)
        self.divergence = params.choice("divergence", divergence, DIVERGENCES)
        self.eta = params.real("eta", eta, 0, 1e30, above=True)
        self.rho = params.real("rho", rho, 0, 1e30)
        self.max_rank = None if max_rank is None else params.integer("max_rank", max_rank, 1, 1000)
        self.n_components = checked_components(n_components)
        self.seed = seed
        self.adaptive = params.flag("adaptive", adaptive)
        self.signed = params.flag("signed", signed)
        self.window_size = params.integer("window_size", window_size)
        rule = (AdaptiveRule if adaptive else MirrorRule)(loss, self.eta, self.rho)
        mirror = {"frobenius": Frobenius(), "von_neumann": VonNeumann(signed), "logdet": LogDet()}
        metric = Metric(rule, mirror[divergence], adaptive, self.max_rank, self.n_components)
        self._state = Neighborhood(metric, self.window_size)

    @classmethod
    def published(cls, loss: str, divergence: str, eta: float, rho: float, **others: Any) -> Self:
        """The paper's algorithm exactly, on raw values."""
        settings = {"max_rank": None, "signed": False} | others
        return cls(loss, divergence, eta, rho, adaptive=False, **settings)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"eta", "rho"}

    def _configure(self) -> None:
        self._state.metric.rule.eta = self.eta
        self._state.metric.rule.rho = self.rho
