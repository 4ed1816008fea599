from typing import final

from streamlearn.topics._coders.coder import Coder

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
