from typing import final

from typing_extensions import disjoint_base

@disjoint_base
class Head:
    def __init__(
        self, n_topics: int, aggressiveness: float, supervision: float, horizon: float
    ) -> None: ...

@final
class ClassHead(Head): ...

@final
class TargetHead(Head):
    def __init__(
        self,
        n_topics: int,
        aggressiveness: float,
        supervision: float,
        horizon: float,
        epsilon: float,
        full: bool,
    ) -> None: ...
