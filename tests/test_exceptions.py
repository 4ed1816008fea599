"""What an exception leaves behind, wherever in a call it lands.

A call is stopped at its first point, tried again and stopped at its second, and so on until it gets
through. The model must then equal one that was never stopped.
"""

import collections
import copy
import functools
import pickle

import pytest

from tests.support.contract import assert_same_state
from tests.support.effort import effort
from tests.support.faults import place, points_of, stopped_somewhere_new
from tests.support.learners import CASES, answer, learn, learn_many

VISITS = effort(2, 20)  # to each line of a loop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def export(model):
    return model._state.export()


def differing(a, b, path="state"):
    """The fields in which two exports differ."""
    if pickle.dumps(a) == pickle.dumps(b):
        return []
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return [name for key in a for name in differing(a[key], b[key], f"{path}.{key}")]
    try:
        assert_same_state({"": a}, {"": b})
    except AssertionError:
        return [path]
    return []


def stops(model, call, x):
    """Stops `call` at each point in turn. Yields where, whenever that has changed the model."""
    tried, before, saved = set(), pickle.dumps(export(model)), []
    while error := stopped_somewhere_new(call, tried, VISITS, lambda: saved.append(export(model))):
        where = f"{'MemoryError' if isinstance(error, MemoryError) else 'Stop'} at {place(error)}"
        try:
            now = export(model)
            assert not (saved and differing(saved.pop(), now)), "a handler saves another model"
            said = answer(model, x)  # which reads buffers that the export leaves out
            if changed := before != (before := pickle.dumps(now)):
                assert said == answer(copy.deepcopy(model), x), "its copy answers otherwise"
        except Exception as fault:
            pytest.fail(f"{fault!r} after {where}, or an earlier stop", pytrace=False)
        if changed:
            yield where


def learn_through_stops(model, verb, samples, expected):
    left, places = list(samples), []
    for where in stops(model, lambda: verb(model, left), samples[0][0]):
        places.append(where)
        faults = []
        while fault := differing(export(learn(copy.deepcopy(model), left)), expected):
            faults.append(fault)
            if not left:
                pytest.fail(f"half learned, by {where}: {min(faults, key=len)}", pytrace=False)
            del left[0]
        if not left:
            break
    assert not differing(export(model), expected), f"hidden damage; it changed by {places}"


def unusual_steps(case, samples):
    """The samples whose step runs a line, or allocates, as no earlier one did."""
    model, seen = case.make(), set()
    for i, sample in enumerate(samples):
        points = points_of(functools.partial(learn, model, [sample]))
        counts = collections.Counter((code, line, size is None) for code, line, size in points)
        marks = {(at, min(n, VISITS) if at[2] else n.bit_length()) for at, n in counts.items()}
        if marks - seen:
            yield i, export(model)
        seen |= marks


@pytest.mark.parametrize("name", CASES)
def test_a_sample_is_learned_whole_or_not_at_all(name):
    case = CASES[name]
    model, samples, done = case.make(), case.stream(effort(150, 5000)), 0
    for i, expected in unusual_steps(case, samples):
        learn_through_stops(learn(model, samples[done:i]), learn, [samples[i]], expected)
        done = i + 1
    assert not differing(export(learn(model, samples[done:])), export(case.trained(len(samples))))


@pytest.mark.parametrize("name", CASES)
def test_a_batch_stops_between_two_rows(name):
    case = CASES[name]
    model, samples = case.trained(29), case.stream(35)[29:]  # with a new feature and a new class
    learn_through_stops(model, learn_many, samples, export(case.trained(35)))


def other_calls(model, samples):
    (x, _), (z, _) = samples[0], samples[-1]
    yield lambda: answer(model, z)
    yield lambda: model.mutate({name: getattr(model, name) for name in model._mutable_attributes})
    if hasattr(model, "learn_pair"):
        yield lambda: model.learn_pair(x, z, False)
    if getattr(model, "solver", None) == "auto" and hasattr(model, "solve"):
        yield lambda: model.solve(tol=0.1)


@pytest.mark.parametrize("name", CASES)
def test_any_other_call_leaves_a_model_that_is_its_own_copy(name):
    case = CASES[name]
    model, samples = case.trained(28), case.stream(40)[28:]
    rehearsals = other_calls(case.trained(28), samples)
    for rehearsal, call in zip(rehearsals, other_calls(model, samples), strict=True):
        try:
            rehearsal()
        except (ValueError, NotImplementedError):
            continue  # this configuration does not offer it
        places = list(stops(model, call, samples[0][0]))
        twin = copy.deepcopy(model)
        faults = differing(export(learn(model, samples[:2])), export(learn(twin, samples[:2])))
        assert not faults, f"hidden damage; it changed by {places}"
