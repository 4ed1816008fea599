from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from streamlearn.penalties._term import Term

@disjoint_base
class Lasso(Term):
    def __init__(self, weights: NDArray[np.float64] | None = None) -> None: ...

@disjoint_base
class Orthant(Term):
    def __init__(self, marked: NDArray[np.uint8] | None = None) -> None: ...

class Ridge(Term):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

class RowNorm(Term):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

class RowMax(Term):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
