from typing import Any

from typing_extensions import disjoint_base

from streamlearn.optim._ftrl import FTRL
from streamlearn.penalties import Penalty

@disjoint_base
class PeriodicFTRL(FTRL):
    def __init__(
        self, penalty: Penalty, joint: bool, constrained: bool, *arguments: Any
    ) -> None: ...
