from typing import final

from streamlearn.metric_learning._neighbors.neighbors import Vote

@final
class CueVote(Vote):
    def __init__(self, k: int, learns: bool) -> None: ...

@final
class IsolationVote(Vote):
    def __init__(self, k: int) -> None: ...

@final
class ClassBlend(Vote):
    def __init__(self, delay: int, seed: int) -> None: ...

@final
class ValueBlend(Vote):
    def __init__(self, delay: int, seed: int, confidence: float) -> None: ...
