"""A sample's weight reaches every supervised learner, whatever stands between."""

import inspect
import random
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from river import base, compose, ensemble, evaluate, metrics, utils

from streamlearn import parallel
from streamlearn.linear_model import SparseClassifier, SparseRegressor
from streamlearn.metric_learning import MDML
from tests.parallel.shards import split
from tests.support.contract import assert_same_state
from tests.support.learners import CASES

SUPERVISED = [name for name, case in CASES.items() if case.make()._supervised]
SUPERVISED = [
    n for n in SUPERVISED if "w" in inspect.signature(CASES[n].make().learn_one).parameters
]
ENSEMBLED = [n for n in SUPERVISED if isinstance(CASES[n].make(), base.Classifier | base.Regressor)]


def weighted(name, n=50):
    return [(x, y, (1.0, 3.0, 0.5, 0.0)[i % 4]) for i, (x, y) in enumerate(CASES[name].stream(n))]


def learn(model, samples):
    for x, y, w in samples:
        model.learn_one(x, y, w=w)
    return model


def learn_many(model, samples):
    X, y, w = map(list, zip(*samples, strict=True))
    model.learn_many(X, y, w=np.array(w))
    return model


@pytest.mark.parametrize("name", SUPERVISED)
def test_a_weight_counts_and_one_is_the_default(name):
    case, samples = CASES[name], weighted(name)
    plain = case.trained(50)
    assert_same_state(learn(case.make(), [(x, y, 1) for x, y, _ in samples]), plain)
    heavy = learn(case.make(), [(x, y, w or 1.0) for x, y, w in samples])
    with pytest.raises(AssertionError):
        assert_same_state(heavy, plain)


@pytest.mark.parametrize("name", SUPERVISED)
@pytest.mark.parametrize("verb", [learn, learn_many])
def test_a_bad_weight_is_refused_and_changes_nothing(name, verb):
    model, (first, (x, y, _)) = CASES[name].trained(5), weighted(name, 2)
    before = model._state.export()
    for w in -1.0, np.nan, np.inf:
        with pytest.raises(ValueError, match=r"weight|\bw\b"):
            verb(model, [(x, y, w), first])
    assert_same_state(model, before)


@pytest.mark.parametrize("name", SUPERVISED)
def test_through_a_pipeline_and_through_shards(name):
    case, samples = CASES[name], weighted(name)
    for verb in learn, learn_many:
        pipeline = verb(compose.FuncTransformer(lambda x: x) | case.make(), samples)
        assert_same_state(pipeline[-1], verb(case.make(), samples))
    expected = learn(case.make(), samples)
    for shard in samples, [(x, y, {"w": w}) for x, y, w in samples]:
        assert_same_state(parallel.learn(case.make(), split(shard, 1)), expected)


@pytest.mark.parametrize("name", ENSEMBLED)
def test_through_rivers_ensembles(name):
    case, samples = CASES[name], weighted(name)
    is_classifier = isinstance(case.make(), base.Classifier)
    kind = ensemble.BaggingClassifier if is_classifier else ensemble.BaggingRegressor
    bag = kind(case.make(), n_models=2, seed=0)
    stream = [(x, y, {"w": w}) for x, y, w in samples]
    evaluate.progressive_val_score(
        stream, bag, metrics.Accuracy() if is_classifier else metrics.MAE()
    )
    rng, members = random.Random(0), [case.make(), case.make()]
    for sample in samples:
        for member in members:
            member.predict_one(sample[0])  # an event model records the question
            learn(member, [sample] * utils.random.poisson(1, rng))
    for member, expected in zip(bag, members, strict=True):
        assert_same_state(member, expected)


def received(learner):
    """A subclass that lists the weights which reach it."""

    class Listing(learner):
        weights_seen: ClassVar[list] = []

        def learn_one(self, x, y, w=None):
            self.weights_seen.append(w)
            super().learn_one(x, y)

        def learn_many(self, X, y, w=None):
            self.weights_seen.append(w)
            super().learn_many(X, y)

    return Listing


@pytest.mark.filterwarnings("ignore:this .* has learned nothing")
def test_a_weight_goes_as_far_into_river_as_the_manual_says():
    first, last, x = received(MDML), received(SparseClassifier), {"a": 1.0}
    pipeline = first() | last()
    pipeline.learn_one(x, 0, w=0.5)
    pipeline.learn_many(pd.DataFrame([x]), pd.Series([0]), w=0.25)
    assert (first.weights_seen, last.weights_seen) == ([0.5, None], [0.5, 0.25])
    for kind, learner, passes in [
        (ensemble.AdaBoostClassifier, SparseClassifier, True),
        (ensemble.SRPClassifier, SparseClassifier, False),
        (ensemble.SRPRegressor, SparseRegressor, False),
    ]:
        member = received(learner)
        kind(member(), seed=0).learn_one(x, 1, w=0.5)
        assert member.weights_seen and (0.5 in member.weights_seen) == passes
    for model in (
        ensemble.VotingClassifier([last(), last()]),
        ensemble.StackingClassifier([last(), last()], last()),
        ensemble.EWARegressor([SparseRegressor(), SparseRegressor()]),
    ):
        with pytest.raises(TypeError, match="'w'"):
            model.learn_one(x, 1, w=0.5)
