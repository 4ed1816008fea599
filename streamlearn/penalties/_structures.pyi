from collections.abc import Sequence

from typing_extensions import disjoint_base

from streamlearn.penalties._term import Term

@disjoint_base
class Groups(Term):
    def __init__(
        self,
        groups: Sequence[Sequence[int]],
        weights: Sequence[float],
        over_outputs: bool,
        joint: bool,
        nested: bool = False,
    ) -> None: ...

@disjoint_base
class Fusion(Term):
    def __init__(
        self, ends: Sequence[Sequence[int]], weights: Sequence[float], over_outputs: bool
    ) -> None: ...
