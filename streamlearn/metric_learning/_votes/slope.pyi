from typing import final

@final
class Slope: ...
