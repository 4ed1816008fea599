import copy
import itertools

import numpy as np
import pytest

from benchmarks import sparse_data
from streamlearn.linear_model import OutputCodeClassifier
from streamlearn.linear_model._codes import codebook
from streamlearn.linear_model._codes.code_steps import Decoder
from tests.linear_model.test_shards import merged
from tests.linear_model.test_streams import learned
from tests.support.contract import assert_same_state

X, y, TAXONOMY = sparse_data.many_classes(60, 7000)


def accuracy(model, rows=slice(6000, None)):
    return np.mean(model.predict_many(X[rows]) == y[rows])


@pytest.mark.parametrize("taxonomy", [TAXONOMY, None], ids=["taxonomy", "similarity"])
def test_siblings_get_similar_but_distinct_codewords(taxonomy):
    model = learned(OutputCodeClassifier(taxonomy=taxonomy, seed=0), X[:6000], y[:6000])
    code = np.array([model.code[k] for k in range(60)], int)
    siblings = np.equal.outer(*[[TAXONOMY[k][0] for k in range(60)]] * 2)
    agreement = code @ code.T
    assert code.shape == (60, 95) and len(np.unique(code, axis=0)) == 60
    assert (code.max(axis=0) == 1).all() and (code.min(axis=0) == -1).all()
    assert np.mean(code == 0) == 0.5
    assert agreement[siblings & ~np.eye(60, dtype=bool)].mean() > agreement[~siblings].mean() + 2
    assert accuracy(model) > 0.9


def test_each_column_is_a_local_optimum_by_enumeration():
    profiles = codebook.taxonomy_profiles({k: ("ab"[k // 3], k) for k in range(6)})
    code = codebook.learn_code(profiles, 12, np.random.default_rng(0)).astype(int)
    S = (profiles @ profiles.T).toarray()
    for column, b in enumerate(code.T):
        A = S - S[~np.eye(6, dtype=bool)].mean() - 0.05 * code[:, :column] @ code[:, :column].T
        for other in map(np.array, itertools.product([-1, 0, 1], repeat=6)):
            if np.sum(other != b) == 1 and (other**2 == b**2).all() and np.ptp(other) == 2:
                assert other @ A @ other <= b @ A @ b + 1e-9


def test_the_decoder_is_a_softmax_over_codewords():
    rng = np.random.default_rng(1)
    code, counts = codebook.random_entries((7, 11), rng), rng.integers(9, size=7)
    bits = rng.normal(size=(1, 11))
    odds = (1 + counts) * np.exp(code @ bits[0])
    value, gradient, _ = Decoder(code, counts).expand(bits, np.array([[3.0]]))
    assert value[0] == pytest.approx(-np.log(odds[3] / odds.sum()))
    np.testing.assert_allclose(gradient[0], odds / odds.sum() @ code - code[3], atol=1e-4)


@pytest.mark.parametrize(
    "taxonomy", [{k: TAXONOMY[k] for k in range(8)}, None], ids=["some", "none"]
)
def test_classes_that_come_late_are_learned(taxonomy):
    early = np.resize(np.flatnonzero(y < 8), 5000)
    model = learned(OutputCodeClassifier(taxonomy=taxonomy, seed=0), X[early], y[early])
    assert accuracy(learned(model, X[:6000], y[:6000])) > 0.8
    x = dict(zip(X[[6001]].indices.tolist(), X[[6001]].data, strict=True))
    shares, top = model.predict_proba_one(x), model.predict_top(x, 3)
    assert len(shares) == 60 and sum(shares.values()) == pytest.approx(1)
    assert top == sorted(shares.items(), key=lambda item: -item[1])[:3]
    assert top[0][0] == model.predict_one(x)


def test_weights_grow_with_the_bits_and_not_the_classes():
    many, labels, taxonomy = sparse_data.many_classes(1000, 300)
    model = learned(OutputCodeClassifier(taxonomy=taxonomy, seed=0), many, labels)
    assert model._state.visit(lambda solver: solver.table.n_outputs) == 160


def test_a_copy_resumes_through_the_end_of_the_warm_up():
    model = learned(OutputCodeClassifier(), X[:3000], y[:3000])
    twin = learned(copy.deepcopy(model), X[3000:5000], y[3000:5000])
    assert_same_state(learned(model, X[3000:5000], y[3000:5000]), twin)


def test_models_merge_only_if_their_codes_agree():
    shards = [(X[i:6000:4], y[i:6000:4]) for i in range(4)]
    whole = learned(OutputCodeClassifier(taxonomy=TAXONOMY, seed=0), X[:6000], y[:6000])
    assert accuracy(merged(whole.clone(), shards)) > accuracy(whole) - 0.02
    with pytest.raises(NotImplementedError, match="taxonomy"):
        merged(OutputCodeClassifier(seed=0), shards)


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"taxonomy": {"cat": "animal"}}, "cat"),
        ({"taxonomy": {"cat": []}}, "cat"),
        ({"taxonomy": {"cat": [["animal"]]}}, "cat"),
        ({"taxonomy": {"cat": ["animal", "pet", "animal"]}}, "cat.*circle"),
        ({"taxonomy": ["cat"]}, "taxonomy"),
        ({"taxonomy": TAXONOMY, "n_bits": 3}, "60 classes"),
        ({"n_bits": 0}, "n_bits"),
    ],
)
def test_nonsense_is_refused_by_name(options, culprit):
    with pytest.raises(ValueError, match=culprit):
        OutputCodeClassifier(**options)
