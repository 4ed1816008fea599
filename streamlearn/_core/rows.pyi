from typing_extensions import disjoint_base

from streamlearn._core.index import NameIndex

@disjoint_base
class RowBlock:
    def __init__(
        self,
        index: NameIndex,
        *,
        largest: float = ...,
        counts: bool = False,
        keeps_missing: bool = False,
        names_zeros: bool = False,
    ) -> None: ...
