from streamlearn.metric_learning._distance.metric import Metric

class Standardized(Metric):
    def __init__(self) -> None: ...
