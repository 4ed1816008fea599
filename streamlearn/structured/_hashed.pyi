from typing import final

@final
class HashedWeights: ...
