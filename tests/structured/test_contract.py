import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from benchmarks.sentences import generated
from streamlearn import checks
from streamlearn.penalties import L1, GroupLasso, MultiTask, TreeLasso
from streamlearn.structured import (
    CRF,
    M3N,
    DependencyParser,
    MaxEnDNet,
    MultiLabelM3N,
    template,
    token_features,
)
from tests.support.contract import assert_passes_all_checks
from tests.support.learners import CASES, learn

MODELS = [
    CRF(),
    CRF(MultiTask(1e-3) + L1()),
    CRF(GroupLasso(1e-3, template)),
    CRF(budget=8),
    CRF(max_features=10),
    CRF(learning_rate=0.2, scheme="IOBES"),
    M3N(),
    M3N(GroupLasso(None, template), budget=3),
    MaxEnDNet(),
    MaxEnDNet(L1(1e-3), prior="gaussian"),
    DependencyParser(),
    DependencyParser(order=2),
    DependencyParser(labelled=True),
    DependencyParser(order=2, max_features=500),
    MultiLabelM3N(),
    MultiLabelM3N(MultiTask()),
    MultiLabelM3N(max_features=6),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: " ".join(repr(model).split()))
def test_passes_all_checks(model):
    assert_passes_all_checks(model)


def test_the_sequence_checks_can_fail(monkeypatch):
    monkeypatch.setattr(M3N, "predict_one", lambda self, x, known=None: self._state.best(x, None))
    with pytest.raises(AssertionError, match="known labels"):
        checks.check_estimator(M3N())


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: CRF(penalty="l1"), "streamlearn.penalties"),
        (lambda: CRF(TreeLasso(0.1)), "cannot learn the tree"),
        (lambda: CRF(L1(0.0), budget=5), "budget needs"),
        (lambda: M3N(L1() + MultiTask(), budget=5), "budget needs"),
        (lambda: CRF(scheme="BIO"), "'IOB2', 'IOBES', 'BILOU' or a function"),
        (lambda: M3N(learning_rate=0), "learning_rate"),
        (lambda: MaxEnDNet(prior="cauchy"), "'laplace', 'gaussian'"),
        (lambda: DependencyParser(order=3), "from 1 to 2"),
        (lambda: MultiLabelM3N(pair_alpha=-1), "pair_alpha"),
    ],
)
def test_bad_parameters_are_refused(build, words):
    with pytest.raises(ValueError, match=words):
        build()


def samples_for(model, n, seed=0):
    if isinstance(model, DependencyParser):
        return generated(n, seed)
    if isinstance(model, MultiLabelM3N):
        rows = np.random.default_rng(seed).normal(size=(n, 3)).tolist()
        return [({"a": a, "b": b, "c": c}, {"p": a > 0, "q": a > b}) for a, b, c in rows]
    return [
        (token_features([word for word, _ in x]), [tag for _, tag in x])
        for x, _ in generated(n, seed)
    ]


def learned(model, samples):
    for x, y in samples:
        model.learn_one(x, y)
    return model


def exact_match(model):
    return np.mean([model.predict_one(x) == y for x, y in samples_for(model, 200, seed=1)])


KINDS = [CRF(), M3N(budget=80), MaxEnDNet(), DependencyParser(order=2), MultiLabelM3N()]
KINDS += [CRF(GroupLasso(None, template), budget=8)]


@pytest.mark.parametrize("model", KINDS, ids=str)
def test_merged_shards_do_about_as_well_as_one_stream(model):
    samples, merged = samples_for(model, 1200), model.clone()
    for part in (samples[:600], samples[600:]):
        merged._merge([learned(copy.deepcopy(merged), part[i::3]) for i in range(3)])
    restored = pickle.loads(pickle.dumps(merged))
    assert exact_match(restored) >= max(0.85, exact_match(learned(model.clone(), samples)) - 0.04)


@pytest.mark.parametrize("model", KINDS, ids=str)
def test_merging_one_shard_gives_its_answers(model):
    shard, merged = learned(model.clone(), samples_for(model, 9)), model.clone()
    merged._merge([shard])
    for x, _ in samples_for(model, 20, seed=1):
        assert merged.predict_one(x) == shard.predict_one(x)


@pytest.mark.parametrize("model", KINDS, ids=str)
def test_threads_can_share_a_model(model):
    def work(sample):
        shared.learn_one(*sample)
        return len(shared.predict_one(sample[0])) == len(sample[1])

    shared = model.clone()
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, samples_for(model, 600)))
    assert exact_match(shared) > 0.85


def leaves(exported, path=()):
    for name, value in exported.items():
        yield from leaves(value, (*path, name)) if isinstance(value, dict) else [(*path, name)]


@pytest.mark.parametrize("model", KINDS, ids=str)
def test_a_damaged_export_is_refused(model):
    exported = learned(model.clone(), samples_for(model, 9))._state.export()
    for *path, name in leaves(exported):
        section = damaged = copy.deepcopy(exported)
        for step in path:
            section = section[step]
        value = section[name]
        section[name] = np.concatenate([value, value]) if np.ndim(value) and len(value) else "x"
        with pytest.raises(ValueError, match="damaged model"):
            model.clone()._state.restore(damaged)


def test_a_stored_factor_with_no_measurement_behind_it_gets_its_room():
    case = CASES["CRF"]
    model, exported = case.make(), case.trained(70)._state.export()
    exported["weights"]["emissions"]["table"][:, 1] = 2
    model._state.restore(exported)
    assert model._state.export()["weights"]["normalizer"]["n_measurements"] == 1
    learn(model, case.stream(12, start=70))
