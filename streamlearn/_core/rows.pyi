from typing_extensions import disjoint_base

from streamlearn._core.features import FeatureIndex

@disjoint_base
class RowBlock:
    def __init__(
        self,
        index: FeatureIndex,
        *,
        largest: float = ...,
        counts: bool = False,
        keeps_missing: bool = False,
        names_zeros: bool = False,
    ) -> None: ...
