"""A linear model's checked parameters, as its state takes them."""

from typing import NamedTuple

from streamlearn.penalties import Penalty


class Settings(NamedTuple):
    """`loss` is "squared", "logistic" or "hinge". With `exclusive`, the outputs are classes.

    With `joint`, a group of inputs spans all the outputs. `rate` is FTRL's, or None to set it from
    the rows' lengths.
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
