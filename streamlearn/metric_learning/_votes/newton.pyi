from typing import final

@final
class Newton: ...
