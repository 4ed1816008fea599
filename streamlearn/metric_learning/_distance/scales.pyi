from typing import final

@final
class FeatureScales:
    def __init__(self, standardize: bool) -> None: ...
