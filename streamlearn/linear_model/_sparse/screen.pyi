import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Screen:
    def merge(self, others: list[tuple[Screen, NDArray[np.intp], NDArray[np.intp]]]) -> None: ...
