from typing import final

@final
class PairOdds:
    def __init__(self) -> None: ...
