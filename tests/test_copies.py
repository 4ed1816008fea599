"""What pickles, deep copies and clones keep besides the state."""

import copy
import pickle

import numpy as np
import pytest
from river import compose, ensemble

from streamlearn import linear_model, penalties
from streamlearn.metric_learning import KNNClassifier
from tests.support.contract import assert_same_state
from tests.support.learners import CASES, answer

COPIERS = [
    lambda model: pickle.loads(pickle.dumps(model)),
    copy.deepcopy,
    lambda model: model.clone(include_attributes=True),
]


class Counting(KNNClassifier):
    def __init__(self, unit="rows", n_neighbors=3):
        self.unit, self._labels = unit, []
        super().__init__(n_neighbors=n_neighbors, window_size=7)
        self.n_seen = 0

    def learn_one(self, x, y):
        super().learn_one(x, y)
        self._labels.append(y)
        self.n_seen += 1


class PassingOn(KNNClassifier):
    def __init__(self, **options):
        super().__init__(**options)
        self.notes = []


@pytest.mark.parametrize("name", CASES)
def test_an_attribute_that_the_user_set_is_kept(name):
    model = CASES[name].trained(35)
    assert "attributes" not in model.__getstate__()
    model.version = [7]
    for copier in COPIERS:
        twin = copier(model)
        assert twin.version == [7] and twin.version is not model.version
        assert_same_state(twin, model)
    assert not hasattr(model.clone(), "version")


@pytest.mark.parametrize("copier", COPIERS)
def test_a_subclass_is_copied_whole(copier):
    model = Counting("fruit")
    model.learn_one({"a": 1.0}, "apple")
    twin = copier(copier(model))
    twin.learn_one({"a": 2.0}, "pear")
    assert (twin.unit, twin.n_seen, twin._labels) == ("fruit", 2, ["apple", "pear"])
    assert (twin.window_size, len(twin.neighbors({"a": 0.0})), model._labels) == (7, 2, ["apple"])
    assert copier(PassingOn(window_size=9)).window_size == 9


def test_a_clone_takes_new_parameters_beside_what_was_learned():
    model = Counting("fruit")
    model.learn_one({"a": 1.0}, "apple")
    twin = model.clone({"unit": "pieces", "n_neighbors": 1}, include_attributes=True)
    assert (twin.unit, twin.n_neighbors, twin.n_seen) == ("pieces", 1, 1)
    assert twin.predict_one({"a": 1.0}) == "apple"


@pytest.mark.parametrize("name", CASES)
def test_a_clone_that_cannot_keep_the_state_names_the_parameter(name):
    case = CASES[name]
    model, (x, _) = case.trained(35), case.stream(1, seed=1)[0]
    changes = {"penalty": penalties.L1(0.3), "n_topics": 7, "window_size": 5, "n_splines": 9}
    for parameter in changes.keys() & model._parameters().keys():
        try:
            twin = model.clone({parameter: changes[parameter]}, include_attributes=True)
        except ValueError as error:
            assert parameter in str(error) and "damaged" not in str(error)
        else:
            assert repr(getattr(twin, parameter)) == repr(changes[parameter])
            assert answer(copy.deepcopy(twin), x) == answer(twin, x)


def test_only_the_parameter_at_fault_is_named():
    model = CASES["SparseClassifier"].trained(35)
    with pytest.raises(ValueError, match=r"^max_features cannot change"):
        model.clone({"max_features": 2, "learning_rate": 0.1}, include_attributes=True)


@pytest.mark.parametrize("learner", [KNNClassifier, linear_model.SparseClassifier])
def test_a_learner_weighs_as_much_inside_a_pipeline_or_an_ensemble(learner):
    model, rng = learner(), np.random.default_rng(0)
    model.learn_many(rng.random((200, 600)), np.arange(200) % 20)
    alone = model._raw_memory_usage
    assert alone > 150_000
    assert (compose.Discard("id") | model)._raw_memory_usage == pytest.approx(alone, rel=0.2)
    both = ensemble.VotingClassifier([model, copy.deepcopy(model)])
    assert both._raw_memory_usage == pytest.approx(2 * alone, rel=0.2)
