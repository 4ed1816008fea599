from collections.abc import Hashable
from typing import Any

from typing_extensions import disjoint_base

from streamlearn.optim._ftrl import FTRL
from streamlearn.penalties import GroupLasso, Penalty

@disjoint_base
class GroupedFTRL(FTRL):
    def __init__(self, penalty: Penalty, grouping: GroupLasso, *arguments: Any) -> None: ...
    def kept_groups(self) -> list[Hashable]: ...
