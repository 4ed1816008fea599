"""A linear model's checked parameters, as its state takes them."""

from typing import Any, NamedTuple

from streamlearn._core import params
from streamlearn.optim import _losses
from streamlearn.penalties import Penalty
from streamlearn.penalties import _protocol as protocol

REGRESSION_LOSSES = ("squared", "huber", "poisson", "quantile")
SOLVERS = ("auto", "covariance", "ftrl")
# What forgetting="auto" chooses among: all the rows, or about the last 1,000, 200 or 40.
MEMORIES = (1.0, 0.999, 0.995, 0.975)


class Settings(NamedTuple):
    """With `exclusive`, the outputs are classes. With `joint`, a group of inputs spans them all.

    `rate` is FTRL's, or None to set it from the rows' lengths. A form has one `forgetting`, and a
    state has a form for each of its `memories`.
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
    memories: tuple[float, ...] = (1.0,)
    nominal: Any = None
    n_splines: int = 0

    @property
    def regression(self) -> bool:
        return self.loss in REGRESSION_LOSSES

    @property
    def promises_optimum(self) -> bool:
        """Whether the covariance form must see the values as they are, wild or not."""
        given = self.regression and not protocol.is_automatic(self.penalty)
        return self.solver == "covariance" or (self.solver != "ftrl" and given)

    def new_loss(self, multiclass: bool = False) -> _losses.Loss:
        if multiclass:
            return _losses.MulticlassHinge() if self.loss == "hinge" else _losses.Softmax()
        if self.loss == "quantile":
            return _losses.Quantile(level=self.quantile)
        kinds = _losses.Squared, _losses.Huber, _losses.Poisson, _losses.Logistic, _losses.Hinge
        return {kind.__name__.lower(): kind for kind in kinds}[self.loss]()


def checked_forgetting(forgetting: Any) -> tuple[float | str, tuple[float, ...]]:
    """The argument, and the memories that it stands for."""
    if not isinstance(forgetting, str):
        given = params.real("forgetting", forgetting, 0, 1, above=True)
        return given, (given,)
    if forgetting != "auto":
        raise ValueError(f'forgetting must be "auto", or above 0 and at most 1, not {forgetting!r}')
    return forgetting, MEMORIES
