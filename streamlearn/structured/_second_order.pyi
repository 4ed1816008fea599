from typing import final

@final
class SecondOrder: ...
