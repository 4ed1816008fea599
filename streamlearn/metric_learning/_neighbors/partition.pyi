from typing import final

@final
class Partition: ...
