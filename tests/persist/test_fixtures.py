"""Models that earlier releases saved must open, answer as they did, and go on learning."""

import pickle

import pytest

import streamlearn
from tests.persist.make_fixtures import FIXTURES, STORED, stored_answers
from tests.support.learners import answer, learn

PATHS = sorted([*FIXTURES.glob("*/*.model"), *FIXTURES.glob("*/*.pickle")])
# The learners that were new in the release of each format.
FIRST_STORED = {
    1: """AdditiveRegressor CRF DependencyParser ITML KernelMDML KNNClassifier KNNRegressor LDA LMNN
        M3N MaxEnDNet MDML MedLDAClassifier MedLDARegressor MedSTCClassifier MedSTCRegressor
        MultiLabelM3N OutputCodeClassifier POLA SAGE SAGEClassifier SparseClassifier
        SparseMultiLabelClassifier SparseMultiTargetRegressor SparseRegressor STC""",
    2: "AdaptiveKNNClassifier AdaptiveKNNRegressor KNNAnomalyDetector SimilarityIndex",
    3: "EventClassifier EventRegressor",
}
# The answers of formats 1 and 2 that a fix has moved, and by how much at most.
MOVED = {
    "KNNClassifier": 1e-3,  # no class has probability zero
    "pipeline-MDML": 1e-3,
    "KNNAnomalyDetector": 0.025,  # a score is a share of one row more
    "AdaptiveKNNClassifier-long": 0.01,  # stored far values are no longer missing
    "AdaptiveKNNRegressor": 0.02,  # the same; and the line goes on past the values seen
}


# These had no feedback, and start from today's distance: see tests/metric_learning/test_index.py.
RESTARTED = ("SimilarityIndex", "SimilarityIndex-long")


def is_before_0_3(path):
    return path.parent.name in ("format1", "format2")


def opened(path):
    return streamlearn.load(path) if path.suffix == ".model" else pickle.loads(path.read_bytes())


def short(path):
    return f"{path.parent.name}/{path.name}"


def leaves(value, place=()):
    """Each number or label of a nested answer, with its place."""
    if not isinstance(value, dict | list):
        yield place, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*place, key))


@pytest.mark.parametrize("suffix", ["model", "pickle"])
@pytest.mark.parametrize("version", FIRST_STORED)
def test_every_released_learner_is_stored(version, suffix):
    paths = FIXTURES.glob(f"format{version}/*.{suffix}")
    released = {name for older in range(1, version + 1) for name in FIRST_STORED[older].split()}
    assert {type(opened(path)).__name__ for path in paths} >= released


def within_knots(model, x):
    """Curves were flat beyond their knots, and now go on. So they are asked at the nearest knot."""
    if not isinstance(model, streamlearn.linear_model.AdditiveRegressor):
        return x
    ends = model._state.visit(lambda solver: solver.ends())
    numbers = {name: value for name, value in x.items() if name in ends and value is not None}
    return x | {
        name: min(max(value, ends[name][0]), ends[name][1]) for name, value in numbers.items()
    }


@pytest.mark.parametrize(
    "path", [p for p in PATHS if not (p.stem in RESTARTED and is_before_0_3(p))], ids=short
)
def test_a_stored_model_answers_as_it_did(path):
    model, is_old = opened(path), is_before_0_3(path)
    fixes = [most for name, most in MOVED.items() if is_old and path.stem.startswith(name)]
    moved = max(fixes, default=1e-9)
    for x, expected in stored_answers(path):
        given = dict(leaves(answer(model, within_knots(model, x) if is_old else x)))
        assert given == {
            place: pytest.approx(leaf, rel=1e-6, abs=moved) if isinstance(leaf, float) else leaf
            for place, leaf in leaves(expected)
        }


@pytest.mark.parametrize("path", PATHS, ids=short)
def test_a_stored_model_learns_on_and_is_saved_again(path, tmp_path):
    case, model = STORED[path.stem], opened(path)
    before = pickle.dumps(model)
    learn(model, case.stream(40, seed=2, start=120))
    again = tmp_path / path.name
    if path.suffix == ".model":
        streamlearn.save(model, again)
    else:
        again.write_bytes(pickle.dumps(model))
    assert pickle.dumps(model) != before
    twin, later = opened(again), case.stream(20, seed=3, start=160)
    for copy in (model, twin):
        learn(copy, later[:15])
    assert [answer(twin, x) for x, _ in later] == [answer(model, x) for x, _ in later]


@pytest.mark.parametrize("path", [p for p in PATHS if "-open" in p.stem], ids=short)
def test_stored_open_events_still_take_their_labels(path):
    model = opened(path)
    assert model.pending == {key: 600 * key for key in range(-60, 0, 3)}
    for key in list(model.pending):
        model.learn_key(key, 3)
    assert not model.pending
