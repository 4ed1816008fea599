from typing import final

@final
class Workspace:
    def __init__(self) -> None: ...
