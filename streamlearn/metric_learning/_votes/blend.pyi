from typing_extensions import disjoint_base

from streamlearn.metric_learning._votes.vote import Vote

@disjoint_base
class Blend(Vote):
    def __init__(self, delay: int, seed: int) -> None: ...
