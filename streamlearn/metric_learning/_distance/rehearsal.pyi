from typing import final

@final
class Rehearsal:
    def __init__(self) -> None: ...
