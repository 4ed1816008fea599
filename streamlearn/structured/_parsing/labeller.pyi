from typing import final

from streamlearn.structured._parsing.parts import Parts
from streamlearn.structured._parsing.weights import HashedWeights

@final
class Labeller:
    def __init__(self, parts: Parts, weights: HashedWeights) -> None: ...
