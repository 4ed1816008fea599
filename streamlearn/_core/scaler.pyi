from typing_extensions import disjoint_base

@disjoint_base
class Scaler:
    def __init__(self, forgetting: float = 1.0, clip: float = ...) -> None: ...
