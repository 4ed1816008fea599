from typing import final

from streamlearn.topics._heads.head import Head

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
