from typing_extensions import disjoint_base

@disjoint_base
class Head:
    def __init__(
        self, n_topics: int, aggressiveness: float, supervision: float, horizon: float
    ) -> None: ...
