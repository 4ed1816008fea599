from typing import final

from streamlearn.metric_learning._forest.forest import Forest

@final
class ClassForest(Forest): ...

@final
class ValueForest(Forest): ...
