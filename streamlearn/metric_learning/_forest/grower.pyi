from typing import final

@final
class Grower: ...
