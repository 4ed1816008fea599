from collections.abc import Sequence
from typing import final

from streamlearn.metric_learning._votes.blend import Blend

KINDS: dict[str, Sequence[int]]

@final
class ClassBlend(Blend):
    def __init__(self, delay: int, seed: int) -> None: ...
