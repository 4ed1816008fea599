import copy
import pickle

import cvxpy as cp
import numpy as np
import pytest

from streamlearn import penalties
from streamlearn.penalties import L1, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from streamlearn.penalties._graph import link
from streamlearn.penalties._tree import _weighted_nodes, cluster
from tests.penalties import oracles

CATALOGUE = oracles.catalogue(0.6)
every_penalty = pytest.mark.parametrize("penalty", CATALOGUE.values(), ids=CATALOGUE)


@every_penalty
def test_value_and_prox_match_cvxpy(penalty):
    V = np.random.default_rng(0).normal(size=(8, 4))
    best, objective = oracles.minimize(lambda B: cp.sum_squares(B - V) / 1.4, penalty, V.shape)
    ours = penalty.prox(V, 0.7)
    assert penalty.value(ours) + np.sum((ours - V) ** 2) / 1.4 == pytest.approx(objective(ours))
    assert objective(ours) <= objective(best) + 1e-7
    assert (ours[np.abs(best) < 1e-9] == 0).all() or "graph" in repr(penalty).lower()


@every_penalty
def test_prox_is_firmly_nonexpansive_and_beats_its_neighbours(penalty):
    rng = np.random.default_rng(1)
    for _ in range(10):
        step = 10 ** rng.uniform(-2, 1)
        U, V = rng.normal(size=(2, 8, 4)) * (rng.random((2, 8, 4)) < 0.7)
        P, Q = penalty.prox(U, step), penalty.prox(V, step)
        assert np.sum((P - Q) ** 2) <= np.sum((P - Q) * (U - V)) + 1e-8
        # (U - P) / step is a subgradient at P.
        assert penalty.value(Q) >= penalty.value(P) + np.sum((U - P) * (Q - P)) / step - 1e-7


@every_penalty
def test_zeros_stay_zeros(penalty):
    assert not penalty.prox(np.zeros((8, 4))).any()


def test_copies_and_clones_act_alike():
    penalty, V = CATALOGUE["graph + tree + l1/l2"], np.arange(32.0).reshape(8, 4) / 9
    for twin in (penalty.clone(), copy.deepcopy(penalty), pickle.loads(pickle.dumps(penalty))):
        np.testing.assert_array_equal(twin.prox(V), penalty.prox(V))
    assert sum([L1(1), L1(2)]).value([1.0]) == 3


def test_names_not_yet_seen_count_as_zero_weights():
    penalty = GroupLasso(1, {"g": ["a", "b", "c", "later"]})
    assert penalty.value([3.0, 4.0, 9.0], inputs=["b", "a", "other"]) == 10


def test_tree_weights_sum_to_one_on_every_path():
    rng = np.random.default_rng(2)
    Y = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 30)) + rng.normal(size=(50, 30))
    nodes = _weighted_nodes(cluster(range(30), np.corrcoef(Y.T)))
    for leaf in range(30):
        assert sum(weight for names, weight in nodes if leaf in names) == pytest.approx(1)


def test_extreme_trees_are_the_lasso_and_the_row_norm():
    V = np.random.default_rng(3).normal(size=(5, 3))
    np.testing.assert_allclose(TreeLasso(1, (1, [(1, [0, 1]), 2])).prox(V), L1(1).prox(V))
    np.testing.assert_allclose(TreeLasso(1, (0, [(1, [0, 1]), 2])).prox(V), MultiTask(1).prox(V))


def test_learned_edges_carry_the_correlation():
    correlation = np.array([[1, -0.8, 0.4], [-0.8, 1, 0.6], [0.4, 0.6, 1]])
    assert link("abc", correlation) == [("a", "b", -0.8), ("b", "c", 0.6)]


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (lambda: L1(-1), "alpha"),
        (lambda: L1(float("nan")), "alpha"),
        (lambda: L1(1, {"age": -1}), "age"),
        (lambda: MultiTask(1, "l3"), "linf"),
        (lambda: GroupLasso(1, [["a"]]), "groups"),
        (lambda: GroupLasso(1, {"size": "height"}), "size"),
        (lambda: GroupLasso(1, {"size": []}), "size"),
        (lambda: GroupLasso(1, {"size": ["height", "height"]}), "height"),
        (lambda: GroupLasso(1, {"size": [["height"]]}), "height"),
        (lambda: GroupLasso(1, {"size": ["height"]}, {"shape": 1}), "shape"),
        (lambda: GroupLasso(1, {"size": ["height"]}, over="rows"), "outputs"),
        (lambda: TreeLasso(1, (2, ["left", "right"])), "left"),
        (lambda: TreeLasso(1, (1, ["twin", (0, ["twin"])])), "twin"),
        (lambda: TreeLasso(1, (1, [["bare"]])), "bare"),
        (lambda: TreeLasso(1, (1, [])), "empty"),
        (lambda: GraphFusedLasso(1, [("loop", "loop")]), "loop"),
        (lambda: GraphFusedLasso(1, ["ab"]), "ab"),
        (lambda: GraphFusedLasso(1, [("from", "to", float("inf"))]), "from"),
        (lambda: L1().value([1.0]), "alpha"),
        (lambda: penalties.Penalty(1).value([1.0]), "unit_prox"),
    ],
)
def test_nonsense_is_refused_by_name(build, culprit):
    with pytest.raises(ValueError, match=culprit):
        build()


def test_an_error_in_a_users_penalty_is_raised():
    class Broken(oracles.Positive):
        def unit_prox(self, weights, step, inputs, outputs):
            return weights * np.nan

    with pytest.raises(ValueError, match="finite"):
        Broken(1).prox([1.0])
