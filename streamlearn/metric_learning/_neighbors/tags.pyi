from typing import final

@final
class Tags:
    def __init__(self) -> None: ...
