"""What an exception leaves behind, wherever in a step it lands."""

import copy
import functools
import pickle
import random

import numpy as np
import pytest

from tests.support.contract import assert_same_state
from tests.support.effort import effort
from tests.support.faults import at_every_point, place, stopped_at, visible_allocations
from tests.support.learners import CASES, answer, learn, learn_many

# Families whose steps do not commit yet, and which an exception can crash.
PENDING = [
    "linear_model",
    #
    "metric_learning",
    #
    "structured",
    #
    "topics",
]
NAMES = [name for name in CASES if CASES[name].make().__module__.split(".")[1] not in PENDING]

AHEAD = 4  # samples that are learned after an exception, to bring hidden damage to light


@pytest.fixture(autouse=True)
def allocations_can_fail():
    with visible_allocations():
        yield


def export(model):
    return model._state.export()


def same(a, b):
    try:
        return pickle.dumps(a) == pickle.dumps(b) or assert_same_state(a, b) is None
    except AssertionError:
        return False


def differing(a, b, path="state"):
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return [name for key in a for name in differing(a[key], b[key], f"{path}.{key}")]
    return [] if same({"": a}, {"": b}) else [path]


def unusual_steps(case, samples):
    """The samples whose step runs a line, or makes an allocation, as no earlier one did."""
    model, seen = case.make(), set()
    for i, sample in enumerate(samples):
        lines = []
        at_every_point(
            functools.partial(learn, model, [sample]),
            lambda frame, note=lines.append: note((frame.f_code, frame.f_lineno)),
        )
        marks = {(line, min(lines.count(line), effort(4, 100))) for line in set(lines)}
        if marks - seen:
            yield i
        seen |= marks


def chosen_points(model, work, n_others):
    """Each point at which the export has just changed, and some of the others."""
    exports = []

    def note(_):
        try:
            exports.append(pickle.dumps(export(model)))
        except Exception:
            exports.append(None)

    at_every_point(work, note)
    points = range(len(exports))
    changes = {point for point in points[1:] if exports[point] != exports[point - 1]}
    return sorted(changes | {*random.Random(0).sample(points, min(n_others, len(points)))})


def fault_after(case, samples, i, point, expected):
    """What is wrong once sample i is stopped at this point. It may or may not have been learned."""
    outcomes = []
    for resumed in i, i + 1:
        model = learn(case.make(), samples[:i])
        error = stopped_at(point, functools.partial(learn, model, [samples[i]]))
        try:
            copy.deepcopy(model)
        except Exception as refusal:
            return place(error), str(refusal)
        outcome = export(learn(model, samples[resumed : i + AHEAD]))
        if error is None or same(outcome, expected):
            return None
        outcomes.append(differing(outcome, expected))
    return place(error), f"the sample is half learned: see {min(outcomes, key=len)[:4]}"


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_is_learned_whole_or_not_at_all(name):
    case, faults = CASES[name], {}
    samples = case.stream(effort(70, 400) + AHEAD)
    learn(case.make(), samples)  # fills caches, whose misses would shift the points
    for i in unusual_steps(case, samples[:-AHEAD]):
        model = learn(case.make(), samples[:i])
        step = functools.partial(learn, model, [samples[i]])
        points = chosen_points(model, step, effort(3, 300))
        expected = export(learn(case.make(), samples[: i + AHEAD]))
        assert same(export(learn(model, samples[i + 1 : i + AHEAD])), expected), "exports disturb"
        for point in points:
            if fault := fault_after(case, samples, i, point, expected):
                faults.setdefault(fault[0], f"sample {i}: {fault[1]}")
    assert not faults, "\n".join(f"{where}: {fault}" for where, fault in faults.items())


def other_calls(model, samples):
    yield lambda model: learn_many(model, samples)
    yield lambda model: answer(model, samples[0][0])
    yield lambda model: model.mutate({n: getattr(model, n) for n in model._mutable_attributes})
    if hasattr(model, "learn_pair"):
        yield lambda model: model.learn_pair(samples[0][0], samples[-1][0], False)
    if getattr(model, "solver", None) == "auto" and hasattr(model, "solve"):
        yield lambda model: model.solve(tol=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_any_other_call_leaves_a_model_that_is_its_own_copy(name):
    case = CASES[name]
    samples = case.stream(40)  # new features and classes arrive after the first 28
    for call in other_calls(case.make(), samples[28:36]):
        try:
            call(learn(case.make(), samples[:28]))
        except (ValueError, NotImplementedError):
            continue  # this configuration does not offer it
        model = learn(case.make(), samples[:28])
        points = chosen_points(model, functools.partial(call, model), effort(1, 100))
        for point in np.random.default_rng(0).permutation(points)[: effort(4, 300)]:
            model = learn(case.make(), samples[:28])
            error = stopped_at(point, functools.partial(call, model))
            try:
                twin = copy.deepcopy(model)
                assert same(export(learn(model, samples[36:])), export(learn(twin, samples[36:])))
            except (ValueError, AssertionError) as fault:
                pytest.fail(f"{place(error)}: {fault}", pytrace=False)
