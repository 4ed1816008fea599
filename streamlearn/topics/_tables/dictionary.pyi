from typing_extensions import disjoint_base

def decay(start: int, stop: int, horizon: float) -> float: ...

@disjoint_base
class Dictionary:
    def __init__(self, n_topics: int, horizon: float, by_rarity: bool, random: int) -> None: ...
