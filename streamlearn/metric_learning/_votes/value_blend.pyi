from typing import final

from streamlearn.metric_learning._votes.blend import Blend

@final
class ValueBlend(Blend):
    def __init__(self, delay: int, seed: int, confidence: float) -> None: ...
