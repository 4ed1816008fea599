"""Random sequences of calls, against a twin that only ever learns the good samples, one by one."""

import copy
import inspect
import math
import pickle
import random

import pytest

import streamlearn
from tests.support.contract import assert_same_state
from tests.support.effort import effort
from tests.support.learners import CASES, answer, learn, learn_many


class Walk:
    def __init__(self, case, seed, path):
        self.case, self.rng, self.path = case, random.Random(seed), path
        self.model = case.make()
        self.twin = copy.deepcopy(self.model)
        self.age = 0

    def samples(self, n):
        self.age += n
        drawn = self.case.stream(n, self.rng.random(), self.age)
        return [self.strange(*sample) if self.rng.random() < 0.15 else sample for sample in drawn]

    def strange(self, x, y):
        """Still valid, but empty, extreme, or full of new names."""
        if not isinstance(x, dict):
            return ([], []) if self.rng.random() < 0.5 else (x, y)
        name, value = self.rng.choice(list(x)), self.rng.choice((0, 1e-300, 1e-9, 1e9, 1e30, None))
        crowd = {("crowd", self.rng.randrange(50)): 1 for _ in range(self.rng.choice((1, 3, 60)))}
        # An index refuses a row that has only missing values.
        alike = dict.fromkeys(x, value or 0 if hasattr(self.model, "search") else value)
        time = {self.model.time: x[self.model.time]} if hasattr(self.model, "pending") else {}
        return self.rng.choice(({}, alike, x | {name: value}, x | crowd)) | time, y

    def bad_sample(self):
        ((x, y),) = self.case.stream(1, self.rng.random(), 10**6)
        if isinstance(x, dict):
            is_event = hasattr(self.model, "pending")  # which takes lists of tags, and any amount
            bad = (math.inf, "1,5") if is_event else (math.inf, "1.5", [1], 1e200)
            return x | {"culprit": self.rng.choice(bad)}, y
        return self.rng.choice([(x, y[1:]), ([*x[1:], 5], y), (x, [*y[1:], {}])])

    def do_learn(self):
        samples = self.samples(self.rng.randint(1, 10))
        learn(self.model, samples)
        learn(self.twin, samples)

    def do_learn_many(self):
        samples = self.samples(self.rng.choice((0, 1, 5, 40)))
        learn_many(self.model, samples)
        learn(self.twin, samples)

    def do_predict(self):
        ((x, _),) = self.samples(1)
        given = answer(self.model, x)
        assert given == answer(copy.deepcopy(self.twin), x)
        assert not any(word in repr(given) for word in ("nan", "inf"))

    def do_read_properties(self):
        for name, _ in inspect.getmembers(type(self.model), lambda m: isinstance(m, property)):
            if not name.startswith("_") and name != "alpha_max":  # which FTRL refuses
                getattr(self.model, name, None)

    def do_refuse(self):
        with pytest.raises((TypeError, ValueError)):
            learn(self.model, [self.bad_sample()])

    def do_refuse_many(self):
        with pytest.raises((TypeError, ValueError)):
            learn_many(self.model, [*self.samples(3), self.bad_sample()])

    def do_copy(self):
        copiers = (
            copy.deepcopy,
            lambda model: model.clone(include_attributes=True),
            lambda model: pickle.loads(pickle.dumps(model)),
        )
        self.model = self.rng.choice(copiers)(self.model)

    def do_save(self):
        streamlearn.save(self.model, self.path)
        self.model = streamlearn.load(self.path)

    def do_merge(self):
        if self.case.merges and self.rng.random() < 0.4:
            shards = [self.samples(self.rng.choice((0, 1, 20))).copy for _ in range(2)]
            self.model = streamlearn.parallel.learn(self.model, shards)
            self.twin = streamlearn.parallel.learn(self.twin, shards)


STEPS = [name for name in vars(Walk) if name.startswith("do_")]


@pytest.mark.parametrize("name", CASES)
def test_only_learning_changes_a_model(name, tmp_path):
    for seed in range(effort(2, 25)):
        walk, steps = Walk(CASES[name], seed, tmp_path / "model"), []
        try:
            for step in walk.rng.choices(STEPS, k=40):
                steps.append(step)
                getattr(walk, step)()
            assert_same_state(walk.model, walk.twin)
        except Exception as error:
            error.add_note(f"seed {seed}, after {steps}")
            raise
