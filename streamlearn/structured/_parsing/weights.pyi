from typing import final

@final
class HashedWeights:
    def __init__(self, n_models: int, rate: float, max_features: int) -> None: ...
