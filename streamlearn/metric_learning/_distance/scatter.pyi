from typing import final

@final
class Scatter:
    def __init__(self) -> None: ...
