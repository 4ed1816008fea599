from typing import final

from streamlearn.optim._ftrl import FTRL

@final
class Budget:
    def __init__(self, ftrl: FTRL, size: int, counts_groups: bool) -> None: ...
