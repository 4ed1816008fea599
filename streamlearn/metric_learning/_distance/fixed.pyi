from streamlearn.metric_learning._distance.metric import Metric

class Euclidean(Metric):
    def __init__(self) -> None: ...

class Cosine(Metric):
    def __init__(self) -> None: ...
