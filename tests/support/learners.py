"""Every public learner with a small seeded stream, for the tests that hold them all to one rule."""

import dataclasses
import random
from collections.abc import Callable
from typing import Any

from streamlearn import linear_model, metric_learning, structured, topics
from streamlearn.penalties import L1, L2, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso

NAMES = ("a", 1, ("b", 2), 2.5, "c", -7, b"d", ("e", ("f", None)))
CLASSES = ("x", 3, ("y", 1))


def _row(rng, i, label):
    """Two features carry the class. Others come and go, and new ones arrive all the time."""
    x = {name: rng.gauss(0, 1) for name in NAMES}
    x[NAMES[0]] += 3 * (label == 1)
    x[NAMES[1]] += 3 * (label == 2)
    if i % 7 == 3:
        x[("late", i // 14 % 24)] = rng.random()
    if i % 11 == 5:
        x[NAMES[4]] = None
    return x


def classes(rng, i):
    label = rng.randrange(2 if i < 30 else 3)
    return _row(rng, i, label), CLASSES[label]


def reals(rng, i):
    x, _ = classes(rng, i)
    return x, 2 * x["a"] - x[1] + 0.5 * x["b", 2] + rng.gauss(0, 0.3)


def targets(rng, i):
    x, y = reals(rng, i)
    return x, {"p": y, ("q", 1): x["a"] + x[2.5]} | ({7: -y} if i >= 30 else {})


def flags(rng, i):
    x, y = targets(rng, i)
    return x, {name: value > 1 for name, value in y.items()}


def documents(rng, i):
    label = rng.randrange(2 if i < 30 else 3)
    x = {}
    for _ in range(rng.randint(4, 14)):
        word = (label if rng.random() < 0.8 else rng.randrange(3)) * 8 + rng.randrange(8)
        name = (f"w{word}", (word, "pair"), word)[word % 3]
        x[name] = x.get(name, 0) + 1
    if i % 5 == 0:
        x[f"late{i // 5 % 60}"] = 1
    return x, CLASSES[label]


def rated_documents(rng, i):
    x, label = documents(rng, i)
    return x, CLASSES.index(label) + rng.gauss(0, 0.2)


def sentences(rng, i):
    labels = [rng.randrange(2 if i < 30 else 3) for _ in range(rng.randint(1, 6))]
    x = [
        [f"w={label * 4 + rng.randrange(6)}", f"at={at}", f"late={i // 3 % 40}"]
        for at, label in enumerate(labels)
    ]
    return x, [CLASSES[label] for label in labels]


def trees(rng, i):
    """Noun phrases on either side of a verb."""
    left, right = ([*["ADJ"] * rng.randrange(3), "NOUN"] for _ in range(2))
    verb, last = len(left) + 1, len(left) + len(right) + 1
    heads = [*[verb - 1] * (len(left) - 1), verb, 0, *[last] * (len(right) - 1), verb]
    if rng.random() < 0.3:  # noise, so that a parser never stops learning
        heads[-1] = verb - 1
    return [(f"{tag}{rng.randrange(3 + i // 20)}", tag) for tag in [*left, "VERB", *right]], heads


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
    for verb in ("predict_proba_one", "predict_one", "transform_one"):
        try:
            call = getattr(model, verb)
        except AttributeError:
            continue
        try:
            return call(x)
        except NotImplementedError:
            continue
    raise AssertionError(f"{type(model).__name__} has no verb that answers")


def _case(learner, draw, variant="", merges=True, **parameters):
    name = f"{learner.__name__}-{variant}".rstrip("-")
    return Case(name, lambda: learner(**parameters).clone(), draw, merges)


def _metric_cases():
    m, window = metric_learning, {"window_size": 40}
    return [
        _case(m.MDML, classes, **window),
        _case(m.MDML, classes, "low-rank", max_rank=3, n_components=2, **window),
        _case(m.MDML, classes, "raw", adaptive=False, max_rank=None, eta=0.01, **window),
        _case(m.ITML, classes, **window),
        _case(m.POLA, classes, **window),
        _case(m.LMNN, classes, **window),
        _case(m.KernelMDML, classes, merges=False, budget=8, seed=1, **window),
        _case(m.KNNClassifier, classes, **window),
        _case(m.KNNClassifier, classes, "inner", metric=m.ITML(bounds=(1.0, 9.0)), **window),
        _case(m.KNNClassifier, classes, "euclidean", metric="euclidean", **window),
        _case(m.KNNRegressor, reals, **window),
    ]


def _linear_cases():
    m, ftrl = linear_model, {"solver": "ftrl", "max_features": 14}
    overlapping = L1() + GroupLasso(0.01, {("g", 1): NAMES[:3], "h": NAMES[2:5]})
    disjoint = GroupLasso(0.01, {("g", 1): NAMES[:3], "h": NAMES[3:5]})
    taxonomy = {label: ["top", i // 2, label] for i, label in enumerate(CLASSES)}
    tree = TreeLasso(0.01, (0.9, [(0.2, ["p", 7]), ("q", 1)]))
    return [
        _case(m.SparseRegressor, reals),
        _case(m.SparseRegressor, reals, "groups", penalty=overlapping, pairs=[NAMES[:2]]),
        _case(m.SparseRegressor, reals, "outgrown", max_features=14, forgetting=0.99),
        _case(m.SparseRegressor, reals, "ftrl", penalty=overlapping, **ftrl),
        _case(m.SparseMultiTargetRegressor, targets, penalty=GraphFusedLasso()),
        _case(m.SparseMultiTargetRegressor, targets, "ftrl", penalty=tree, **ftrl),
        _case(m.SparseClassifier, classes),
        _case(
            m.SparseClassifier, classes, "hinge", penalty=disjoint, loss="hinge", max_features=14
        ),
        _case(m.SparseMultiLabelClassifier, flags, penalty=TreeLasso()),
        _case(m.AdditiveRegressor, reals, groups={"g": NAMES[:2]}, n_splines=4),
        _case(m.OutputCodeClassifier, classes, merges=False, seed=1, max_features=14),
        _case(m.OutputCodeClassifier, classes, "taxonomy", taxonomy=taxonomy, seed=1),
    ]


def _topic_cases():
    small = {"n_topics": 3, "seed": 1, "max_words": 40}
    return [
        _case(topics.STC, documents, **small),
        _case(topics.LDA, documents, **small),
        _case(topics.LDA, documents, "horizon", horizon=50, **small),
        _case(topics.SAGE, documents, **small),
        _case(topics.MedLDAClassifier, documents, **small),
        _case(topics.MedLDARegressor, rated_documents, **small),
        _case(topics.MedSTCClassifier, documents, **small),
        _case(topics.MedSTCRegressor, rated_documents, **small),
        _case(topics.SAGEClassifier, documents, max_words=40),
    ]


def _structured_cases():
    s, templates = structured, GroupLasso(1e-3, structured.template)
    return [
        _case(s.CRF, sentences),
        _case(s.CRF, sentences, "capped", penalty=L1(1e-3) + L2(1e-3), max_features=30),
        _case(s.CRF, sentences, "templates", penalty=templates, budget=2),
        _case(s.M3N, sentences, penalty=MultiTask(), budget=10),
        _case(s.MaxEnDNet, sentences),
        _case(s.DependencyParser, trees, max_features=4000),
        _case(s.DependencyParser, trees, "second-order", order=2, max_features=500),
        _case(s.MultiLabelM3N, flags, max_features=14),
    ]


CASES = {
    case.name: case
    for case in [*_metric_cases(), *_linear_cases(), *_topic_cases(), *_structured_cases()]
}
