"""MultiLabelM3N beside river's classifier chain, testing and then training on Yeast."""

from collections.abc import Iterator
from typing import Any

from river import datasets, linear_model, multioutput, optim, preprocessing

from benchmarks.peers._measure import accuracy, progressive, show
from streamlearn.structured import MultiLabelM3N


def chain(rate: float) -> Any:
    return preprocessing.StandardScaler() | multioutput.ClassifierChain(
        linear_model.LogisticRegression(optim.SGD(rate))
    )


def rows() -> Iterator[list[Any]]:
    samples, baseline = list(datasets.Yeast()), None
    for name, model in [
        ("ClassifierChain, scaled, default rate", chain(0.01)),
        ("ClassifierChain, scaled, rate 0.003", chain(0.003)),
        ("ClassifierChain, scaled, rate 0.03", chain(0.03)),
        ("MultiLabelM3N", MultiLabelM3N()),
    ]:
        predictions, cost = progressive(model, samples)
        baseline = baseline or cost
        yield [name, accuracy(predictions, samples), cost, baseline / cost]


def main() -> None:
    show("Yeast, 14 labels", ["Learner", "Exact match (%)", "µs a sample", "Ratio"], rows())
