"""Writes the fixtures of the current format, from generated data. Those that exist are kept.

python -m tests.persist.make_fixtures
"""

import ast
import pickle
import random
from pathlib import Path

import streamlearn
from streamlearn import events, linear_model, metric_learning, topics
from streamlearn._core.fields import FORMAT_VERSION
from tests.support.cases.case import case
from tests.support.cases.events import logged
from tests.support.learners import CASES, Case, answer
from tests.support.streams import classes, documents, reals

FIXTURES = Path(__file__).parent / "fixtures"


def wide(rng, i):
    """Dense rows with over four times as many features as the metric has directions."""
    x, label = classes(rng, i)
    return x | {f"noise{j}": rng.gauss(0, 1) for j in range(12)}, label


def words(rng, i):
    """A few of several hundred features a row, so that the window is searched as sparse."""
    x, label = documents(rng, i)
    return x | {f"rare{rng.randrange(400)}": 1 for _ in range(4)}, label


def with_categories(draw):
    """Adds a column of text, an id, and a reading that is sometimes a fill value."""

    def table_row(rng, i):
        x, y = draw(rng, i)
        pressure = -9999.0 if i % 50 == 45 else rng.gauss(1013, 8)
        return x | {"plan": rng.choice("pqr"), "id": f"u{i}", "pressure": pressure}, y

    return table_row


def counts(rng, i):
    x, y = reals(rng, i)
    return x, float(round(abs(y)))


def _long_cases():
    """Models that have grown trees, refitted and filled their windows."""
    m, linear = metric_learning, linear_model
    auto, window = {"nominal_attributes": "auto"}, {"window_size": 150}
    labelled, measured = with_categories(classes), with_categories(reals)
    return [
        case(m.AdaptiveKNNClassifier, labelled, "long", seed=1, **window),
        case(m.AdaptiveKNNRegressor, measured, "long", seed=1, label_delay=3, **window),
        case(m.KNNRegressor, measured, "long", seed=1, **auto, **window),
        case(m.KNNAnomalyDetector, labelled, "long", n_neighbors=8, **auto, **window),
        case(m.SimilarityIndex, labelled, "long", capacity=150, seed=1, **auto),
        case(m.SimilarityIndex, words, "cosine-long", metric="cosine", capacity=150),
        case(linear.SparseRegressor, measured, "long", **auto),
        case(linear.SparseRegressor, reals, "drift-long", forgetting="auto"),
        case(linear.SparseRegressor, reals, "exact-long", solver="covariance"),
        case(linear.SparseRegressor, measured, "huber-long", loss="huber", **auto),
        case(linear.SparseRegressor, counts, "poisson-long", loss="poisson"),
        case(linear.SparseClassifier, labelled, "long", **auto),
        case(linear.SparseClassifier, classes, "exact-long", solver="covariance"),
        case(linear.SparseClassifier, words, "words-long"),
        case(linear.AdditiveRegressor, measured, "long", n_splines=4, **auto),
        case(linear.AdditiveRegressor, reals, "quantile-long", n_splines=4, loss="quantile"),
    ]


def with_open_rows(kind, draw):
    """It has asked 60 rows under the keys -60 to -1, and awaits every third one's label."""

    def make():
        model, rng = kind("at"), random.Random(3)
        log = {key: draw(rng, key) for key in range(-60, 0)}
        for key, (x, _) in log.items():
            model.predict_one(x, key=key)
        for key in (key for key in log if key % 3):
            model.learn_key(key, log[key][1])
        return model

    return Case(f"{kind.__name__}-open-long", make, draw)


def clicked_index():
    index, rng = metric_learning.SimilarityIndex(), random.Random(3)
    rows = [classes(rng, i) for i in range(30, 130)]
    for key, (x, label) in enumerate(rows[:60]):
        index.add(x, f"item{key}", y=label)
    for query, label in rows[60:]:
        shown = index.search(query, 8)
        clicked = [found.key for found in shown if found.y == label]
        index.learn_clicks(query, clicked, [found.key for found in shown if found.y != label])
    return index


def _extra_cases():
    knn, mdml = metric_learning.KNNClassifier, metric_learning.MDML
    return [
        with_open_rows(events.EventClassifier, logged(classes)),
        with_open_rows(events.EventRegressor, logged(reals)),
        Case("SimilarityIndex-clicks", clicked_index, classes),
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


STORED = CASES | {case.name: case for case in _extra_cases() + _long_cases()}


def stored_answers(path):
    """The (x, answer) pairs beside a fixture."""
    return list(map(ast.literal_eval, path.with_suffix(".txt").read_text("utf-8").splitlines()))


def write(case, path):
    if path.exists():
        model = streamlearn.load(path)
    else:
        model = case.trained(700 if case.name.endswith("-long") else 120)
        streamlearn.save(model, path)
        lines = [f"{(x, answer(model, x))!r}\n" for x, _ in case.stream(8, seed=1, start=30)]
        path.with_suffix(".txt").write_text("".join(lines), "utf-8")
    path.with_suffix(".pickle").write_bytes(pickle.dumps(model))


def main():
    folder = FIXTURES / f"format{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, stored in STORED.items():
        if not (folder / f"{name}.pickle").exists():
            write(stored, folder / f"{name}.model")


if __name__ == "__main__":
    main()
