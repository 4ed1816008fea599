"""A linear model's checked parameters, as its state takes them."""

from typing import Any, NamedTuple

from streamlearn._core import params
from streamlearn.optim import _losses
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol

REGRESSION_LOSSES = ("squared", "huber", "poisson", "quantile")
SOLVERS = ("auto", "covariance", "ftrl")


class Settings(NamedTuple):
    """With `exclusive`, the outputs are classes. With `joint`, a group of inputs spans them all.

    `rate` is FTRL's, or None to set it from the rows' lengths. `n_splines` is 0 for a line.
    `rehearsals` is how many earlier rows a classifier learns again after each new one.
    """

    penalty: Penalty
    loss: str = "squared"
    solver: str = "ftrl"
    exclusive: bool = False
    joint: bool = False
    standardize: bool = True
    forgetting: float = 1.0
    rate: float | None = None
    max_features: int = 1_000_000
    quantile: float = 0.5
    follows_drift: bool = False
    nominal: Any = None
    n_splines: int = 0
    rehearsals: int = 0

    @property
    def regression(self) -> bool:
        return self.loss in REGRESSION_LOSSES

    @property
    def promises_optimum(self) -> bool:
        """Whether the quadratic solver must take every value as it is, far or not."""
        given = self.regression and not protocol.is_automatic(self.penalty)
        return self.solver == "covariance" or (self.solver != "ftrl" and given)

    def with_forgetting(self, forgetting: float | str | None) -> "Settings":
        """By default a drift is followed, unless the user has said what the optimum is."""
        if forgetting is None:
            is_open = protocol.is_automatic(self.penalty) and self.solver != "covariance"
            return self._replace(follows_drift=is_open)
        if isinstance(forgetting, str):
            return self._replace(follows_drift=True)
        return self._replace(forgetting=forgetting)

    def new_loss(self, multiclass: bool = False) -> _losses.Loss:
        if multiclass:
            return _losses.MulticlassHinge() if self.loss == "hinge" else _losses.Softmax()
        if self.loss == "quantile":
            return _losses.Quantile(level=self.quantile)
        kinds = _losses.Squared, _losses.Huber, _losses.Poisson, _losses.Logistic, _losses.Hinge
        return {kind.__name__.lower(): kind for kind in kinds}[self.loss]()


def checked_forgetting(forgetting: Any) -> float | str | None:
    if isinstance(forgetting, str) and forgetting != "auto":
        raise ValueError(f'forgetting must be "auto", or above 0 and at most 1, not {forgetting!r}')
    if forgetting is None or isinstance(forgetting, str):
        return forgetting
    return params.real("forgetting", forgetting, 0, 1, above=True)
