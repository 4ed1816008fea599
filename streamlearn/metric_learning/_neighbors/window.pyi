from typing import final

@final
class Window:
    def __init__(self, size: int) -> None: ...
