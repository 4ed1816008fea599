from typing import final

from streamlearn.optim._ftrl import FTRL

@final
class Pace:
    def __init__(self, emissions: FTRL, links: FTRL, base: float) -> None: ...
