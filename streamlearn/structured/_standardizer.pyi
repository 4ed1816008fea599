from typing import final

@final
class Standardizer: ...
