from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from streamlearn.linear_model._solvers.solver import GradientSteps, Solver
from streamlearn.optim._losses import Loss

_Code = NDArray[np.int8]

MOST_ENTRIES: int

@final
class Decoder(Loss):
    n_classes: int
    n_bits: int
    code: Any
    def __init__(self, code: _Code, counts: ArrayLike) -> None: ...
    def parts(self) -> tuple[_Code, NDArray[np.float64]]: ...
    def set_codeword(self, k: int, word: _Code) -> None: ...
    def has_codeword(self, k: int) -> bool: ...

@disjoint_base
class CodeSteps(Solver):
    bits: Any
    first_rows: Any  # a `RowStore`, or None
    next_work: int
    def replay(self, bits: GradientSteps, stop: int) -> None: ...
    def scores_of_first_row(self, bits: GradientSteps, i: int) -> NDArray[np.float64]: ...

def learn_columns(
    profiles: Any, code: _Code, first: int, stop: int, rng: np.random.Generator
) -> None: ...
