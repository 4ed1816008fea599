from typing import final

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.part import Part

@final
class Presence(Part):
    def __init__(self) -> None: ...
    def required(self, n_plain: int) -> list[int]: ...
    def adopt(self, other: Presence, slots: NDArray[np.intp]) -> None: ...
