from typing_extensions import disjoint_base

@disjoint_base
class Coder:
    def __init__(self, n_iterations: int, alpha: float) -> None: ...
