"""A learner with its stream, and the verbs that suit any of them."""

import dataclasses
import random
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True)
class Case:
    """`make()` gives a new learner. `merges` says whether `parallel.merge` takes it."""

    name: str
    make: Callable[[], Any]
    draw: Callable[[random.Random, int], tuple[Any, Any]]
    merges: bool = True

    def stream(self, n, seed=0, start=0):
        rng = random.Random(seed)
        return [self.draw(rng, i) for i in range(start, start + n)]

    def trained(self, n=120):
        return learn(self.make(), self.stream(n))


def learn(model, samples):
    for x, y in samples:
        model.learn_one(*((x, y) if model._supervised else (x,)))
    return model


def learn_many(model, samples):
    X, y = [x for x, _ in samples], [y for _, y in samples]
    model.learn_many(*((X, y) if model._supervised else (X,)))
    return model


def answer(model, x):
    """The model's most detailed answer."""
    if hasattr(model, "search"):
        return {rank: found.distance for rank, found in enumerate(model.search(x))}
    what_if = {"record": False} if hasattr(model, "pending") else {}
    for verb in ("predict_proba_one", "predict_one", "transform_one", "score_one"):
        try:
            call = getattr(model, verb)
        except AttributeError:
            continue
        try:
            return call(x, **what_if)
        except NotImplementedError:
            continue
    raise AssertionError(f"{type(model).__name__} has no verb that answers")


def case(learner, draw, variant="", merges=True, **parameters):
    name = f"{learner.__name__}-{variant}".rstrip("-")
    return Case(name, lambda: learner(**parameters).clone(), draw, merges)
