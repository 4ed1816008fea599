from typing import final

@final
class Scaler:
    def __init__(self, forgetting: float, clip: float) -> None: ...
