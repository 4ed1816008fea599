from typing import final

from streamlearn.inference._tree import SpanningTree
from streamlearn.structured._parsing.parts import Parts
from streamlearn.structured._parsing.weights import HashedWeights

@final
class SecondOrder:
    def __init__(self, parts: Parts, weights: HashedWeights, tree: SpanningTree) -> None: ...
