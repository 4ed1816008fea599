from typing import final

from typing_extensions import disjoint_base

@disjoint_base
class Coder:
    def __init__(self, n_iterations: int, alpha: float) -> None: ...

@final
class SparseCoder(Coder):
    def __init__(
        self,
        n_iterations: int,
        document_penalty: float,
        word_penalty: float,
        coupling: float,
        max_active: int,
    ) -> None: ...
