from typing import final

from typing_extensions import disjoint_base

@final
class Table: ...

@final
class Grower: ...

@disjoint_base
class Forest: ...

@final
class ClassForest(Forest): ...

@final
class ValueForest(Forest): ...
