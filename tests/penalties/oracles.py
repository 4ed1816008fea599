"""Every penalty, written a second time for CVXPY. Inputs and outputs are named 0, 1, ..."""

import cvxpy as cp
import numpy as np

from streamlearn import penalties
from streamlearn.penalties import L1, L2, GraphFusedLasso, GroupLasso, MultiTask, TreeLasso
from streamlearn.penalties import _protocol as protocol

INPUT_GROUPS = {"a": [0, 1, 2], "b": [3, 4], "c": [5, 6, 7]}
OVERLAPPING = {"a": [0, 1, 2], "b": [2, 3, 4], "c": [4, 5, 6, 0]}
OUTPUT_GROUPS = {"p": [0, 1], "q": [2, 3]}
TREE = (0.8, [(0.3, [0, 1]), (0.5, [2, (0.1, [3])])])
EDGES = [(0, 1), (1, 2, -0.7), (0, 2, 0.4), (2, 3, 2.0)]


class Positive(penalties.Penalty):
    """A penalty as a user would write it."""

    def unit_value(self, weights, inputs, outputs):
        return weights.sum()

    def unit_prox(self, weights, step, inputs, outputs):
        return np.maximum(weights - step, 0)


def catalogue(a):
    """Penalties of strength about `a`, for 8 inputs and 4 outputs."""
    return {
        "l1": L1(a),
        "weighted l1": L1(a, {0: 0.0, 3: 2.5}),
        "l2": L2(a),
        "elastic net": L1(a) + L2(2 * a),
        "l1/l2": MultiTask(a),
        "l1/linf": MultiTask(2 * a, "linf"),
        "l1/l2 + l1 + l2": MultiTask(a) + L1(a / 2) + L2(a),
        "l1/linf + l1/l2 + l1": MultiTask(a, "linf") + MultiTask(a / 2) + L1(a / 3),
        "groups": GroupLasso(a, INPUT_GROUPS, {"b": 0.5}),
        "groups by function": GroupLasso(a, lambda j: j // 3 if j else None),
        "sparse groups": GroupLasso(a, INPUT_GROUPS) + L1(a / 2),
        "groups + l1/l2": GroupLasso(a / 2, INPUT_GROUPS) + MultiTask(a),
        "overlapping groups": GroupLasso(a, OVERLAPPING),
        "overlapping groups + l1 + l2": GroupLasso(a / 2, OVERLAPPING) + L1(a / 2) + L2(a),
        "output groups": GroupLasso(a, OUTPUT_GROUPS, over="outputs"),
        "overlapping output groups": GroupLasso(a, {0: [0, 1, 2], 1: [2, 3]}, over="outputs"),
        "input-output": L1(a / 2)
        + GroupLasso(a / 2, INPUT_GROUPS)
        + GroupLasso(a / 2, OUTPUT_GROUPS, over="outputs"),
        "tree": TreeLasso(a, TREE),
        "tree + l1": TreeLasso(a, TREE) + L1(a / 2),
        "input tree": TreeLasso(a, TREE, "inputs"),
        "graph": GraphFusedLasso(a, EDGES),
        "graph + l1": GraphFusedLasso(a / 2, EDGES) + L1(a),
        "input graph + l1": GraphFusedLasso(a, EDGES, "inputs") + L1(a),
        "graph + tree + l1/l2": GraphFusedLasso(a / 2, EDGES)
        + TreeLasso(a / 2, TREE)
        + MultiTask(a / 2),
        "user's": Positive(a),
        "user's + l1/l2": Positive(a) + MultiTask(a),
    }


def row_norms(B, columns):
    return cp.sum(cp.norm(B[:, columns], 2, axis=1))


def block_norm(B, columns):
    return cp.norm(B[:, columns], "fro")


def tree_value(B, node, norms):
    """The paper's recursion, and the leaves."""
    if not isinstance(node, tuple):
        return norms(B, [node]), [node]
    height, children = node
    values, leaves = zip(*(tree_value(B, child, norms) for child in children), strict=True)
    leaves = [leaf for some in leaves for leaf in some]
    return height * sum(values) + (1 - height) * norms(B, leaves), leaves


def unit_expression(part, B, joint):
    if isinstance(part, L1):
        factors = np.array([(part.weights or {}).get(j, 1) for j in range(B.shape[0])])
        return cp.sum(factors @ cp.abs(B))
    if isinstance(part, L2):
        return cp.sum_squares(B) / 2
    if isinstance(part, MultiTask):
        return cp.sum(cp.norm(B, 2 if part.norm == "l2" else "inf", axis=1))
    if isinstance(part, Positive):
        return cp.sum(B)
    B = B.T if part.over == "inputs" else B
    norms = block_norm if joint and part.over == "inputs" else row_norms
    if isinstance(part, TreeLasso):
        value, leaves = tree_value(B, part.tree, norms)
        return value + sum(norms(B, [k]) for k in range(B.shape[1]) if k not in leaves)
    if isinstance(part, GraphFusedLasso):
        return sum(abs(r) * cp.norm1(B[:, a] - np.sign(r) * B[:, b]) for a, b, r in part.edges)
    groups = part.groups
    if callable(groups):
        labels = [groups(k) for k in range(B.shape[1])]
        groups = {g: [k for k, h in enumerate(labels) if h == g] for g in set(labels) - {None}}
    return sum(
        (part.weights or {}).get(g, np.sqrt(len(names))) * norms(B, names)
        for g, names in groups.items()
    )


def expression(penalty, B, joint=False):
    return sum(part.alpha * unit_expression(part, B, joint) for part in protocol.parts(penalty))


def minimize(loss, penalty, shape, joint=False):
    """The best weights, and the objective as a function of weights."""
    B = cp.Variable(shape)
    objective = loss(B) + expression(penalty, B, joint)
    positive = (
        [B >= 0] if any(isinstance(part, Positive) for part in protocol.parts(penalty)) else []
    )
    cp.Problem(cp.Minimize(objective), positive).solve(solver=cp.CLARABEL)

    def evaluate(weights):
        B.value = weights
        return objective.value

    return B.value.copy(), evaluate
