from typing import final

from streamlearn.inference._tree import SpanningTree
from streamlearn.structured._hashed import HashedWeights
from streamlearn.structured._parts import Parts

@final
class SecondOrder:
    def __init__(self, parts: Parts, weights: HashedWeights, tree: SpanningTree) -> None: ...
