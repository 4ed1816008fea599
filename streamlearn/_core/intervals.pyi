from typing import final

@final
class Intervals:
    def __init__(self) -> None: ...
