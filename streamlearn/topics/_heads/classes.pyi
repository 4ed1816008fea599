from typing import Any, final

from numpy.typing import NDArray

from streamlearn.topics._heads.head import Head

@final
class ClassHead(Head): ...

def likely_owners(weights: NDArray[Any]) -> NDArray[Any]: ...
