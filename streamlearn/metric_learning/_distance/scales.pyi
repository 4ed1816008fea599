from typing import final

@final
class Scales:
    def __init__(self, standardize: bool) -> None: ...
