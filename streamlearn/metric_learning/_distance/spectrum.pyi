from typing import final

from streamlearn.metric_learning._distance.divergences import Divergence

@final
class Spectrum:
    def __init__(self, divergence: Divergence, max_rank: int) -> None: ...
