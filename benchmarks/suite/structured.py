from typing import Any

from river import datasets

from benchmarks import sentences
from streamlearn import structured

LEARNERS = {
    "CRF": structured.CRF(),
    "M3N": structured.M3N(),
    "MaxEnDNet": structured.MaxEnDNet(),
    "parser of order 1": structured.DependencyParser(1),
    "parser of order 2": structured.DependencyParser(2),
    "MultiLabelM3N": structured.MultiLabelM3N(),
}


def stream(model: Any) -> list[tuple[Any, Any]]:
    if isinstance(model, structured.MultiLabelM3N):
        return list(datasets.Yeast().take(1000))
    parsed = sentences.generated(500)
    if isinstance(model, structured.DependencyParser):
        return parsed
    return [(structured.token_features([w for w, _ in x]), [t for _, t in x]) for x, _ in parsed]


class Structured:
    params = tuple(LEARNERS)
    param_names = ("learner",)

    def setup(self, learner: str) -> None:
        self.samples = stream(LEARNERS[learner])

    def test_then_train(self, learner: str) -> float:
        model, mistakes = LEARNERS[learner].clone(), 0
        for x, y in self.samples:
            mistakes += model.predict_one(x) != y
            model.learn_one(x, y)
        return mistakes / len(self.samples)

    def time_test_then_train(self, learner: str) -> None:
        self.test_then_train(learner)

    def peakmem_test_then_train(self, learner: str) -> None:
        self.test_then_train(learner)

    def track_error(self, learner: str) -> float:
        return self.test_then_train(learner)
