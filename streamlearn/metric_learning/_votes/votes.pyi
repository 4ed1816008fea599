from collections.abc import Sequence
from typing import final

from typing_extensions import disjoint_base

from streamlearn.metric_learning._neighbors.neighbors import Vote

@final
class CueVote(Vote):
    def __init__(self, k: int, learns: bool) -> None: ...

@final
class IsolationVote(Vote):
    def __init__(self, k: int) -> None: ...

@final
class Newton: ...

@disjoint_base
class Blend(Vote):
    def __init__(self, delay: int, seed: int) -> None: ...

@final
class Logistic: ...

@final
class Discriminant: ...

KINDS: dict[str, Sequence[int]]

@final
class ClassBlend(Blend):
    def __init__(self, delay: int, seed: int) -> None: ...

@final
class Slope: ...

@final
class ValueBlend(Blend):
    def __init__(self, delay: int, seed: int, confidence: float) -> None: ...
