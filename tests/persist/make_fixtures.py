"""Writes the fixtures of the current format, from generated data. Those that exist are kept.

python -m tests.persist.make_fixtures
"""

import ast
import pickle
from pathlib import Path

import streamlearn
from streamlearn import linear_model, metric_learning, topics
from streamlearn._core.fields import FORMAT_VERSION
from tests.support.learners import CASES, Case, answer
from tests.support.streams import classes, documents

FIXTURES = Path(__file__).parent / "fixtures"


def wide(rng, i):
    """Dense rows with over four times as many features as the metric has directions."""
    x, label = classes(rng, i)
    return x | {f"noise{j}": rng.gauss(0, 1) for j in range(12)}, label


def words(rng, i):
    """A few of several hundred features a row, so that the window is searched as sparse."""
    x, label = documents(rng, i)
    return x | {f"rare{rng.randrange(400)}": 1 for _ in range(4)}, label


def _extra_cases():
    knn, mdml = metric_learning.KNNClassifier, metric_learning.MDML
    return [
        Case("KNNClassifier-wide", lambda: knn(window_size=40, metric=mdml(max_rank=4)), wide),
        Case("KNNClassifier-sparse", lambda: knn(window_size=40, metric=mdml(max_rank=4)), words),
        Case(
            "pipeline-MDML",
            lambda: mdml(n_components=3, window_size=40) | knn(window_size=40),
            classes,
        ),
        Case(
            "pipeline-STC",
            lambda: topics.STC(n_topics=3, seed=1) | linear_model.SparseClassifier(),
            documents,
        ),
    ]


STORED = CASES | {case.name: case for case in _extra_cases()}


def stored_answers(path):
    """The (x, answer) pairs beside a fixture."""
    return list(map(ast.literal_eval, path.with_suffix(".txt").read_text("utf-8").splitlines()))


def write(case, path):
    if path.exists():
        model = streamlearn.load(path)
    else:
        model = case.trained(120)
        if not case.name.startswith("pipeline"):
            streamlearn.save(model, path)
        lines = [f"{(x, answer(model, x))!r}\n" for x, _ in case.stream(8, seed=1, start=30)]
        path.with_suffix(".txt").write_text("".join(lines), "utf-8")
    path.with_suffix(".pickle").write_bytes(pickle.dumps(model))


def main():
    folder = FIXTURES / f"format{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, case in STORED.items():
        if not (folder / f"{name}.pickle").exists():
            write(case, folder / f"{name}.model")


if __name__ == "__main__":
    main()
