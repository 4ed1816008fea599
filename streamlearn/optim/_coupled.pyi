from collections.abc import Hashable
from typing import Any

from typing_extensions import disjoint_base

from streamlearn._core.index import NameIndex
from streamlearn.optim._ftrl import FTRL
from streamlearn.penalties import GroupLasso, Penalty

def make_ftrl(
    penalty: Penalty | None,
    rate: float,
    features: NameIndex | None = None,
    outputs: NameIndex | None = None,
    *,
    joint: bool = True,
    forgetting: float = 1.0,
) -> FTRL: ...

@disjoint_base
class GroupedFTRL(FTRL):
    def __init__(self, penalty: Penalty, grouping: GroupLasso, *arguments: Any) -> None: ...
    def kept_groups(self) -> list[Hashable]: ...

@disjoint_base
class PeriodicFTRL(FTRL):
    def __init__(self, penalty: Penalty, joint: bool, *arguments: Any) -> None: ...
