import collections
import itertools

import numpy as np
import pytest

from benchmarks import corpora
from streamlearn import topics
from tests.topics.corpora import as_dicts, build, planted, recovered, trained
from tests.topics.oracles import stc_optimum

DOCUMENTS = as_dicts(planted(40, seed=1, mixing=0.3)[0])


def coding_with(**settings):
    """One dictionary, under other settings of the coder."""
    return trained(topics.STC, n_topics=20).clone(settings, include_attributes=True)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"document_penalty": 10, "coupling": 100},
        {"document_penalty": 0, "word_penalty": 0.1, "coupling": 1},
        {"document_penalty": 500, "word_penalty": 3, "coupling": 5},
    ],
)
def test_exact_codes_reach_the_optimum(settings):
    model = coding_with(**settings)
    for x in [*DOCUMENTS[:3], {5: 1}]:
        coding = model.code(x, exact=True)
        assert coding.objective == pytest.approx(stc_optimum(model, coding), abs=1e-4)


def test_quick_codes_are_near_the_optimum():
    model = coding_with()
    for x in DOCUMENTS[:10]:
        best = model.code(x, exact=True).objective
        assert best - 1e-6 <= model.objective(x) < 1.02 * best


def test_the_codes_are_those_behind_the_shares():
    model, x = coding_with(), DOCUMENTS[0]
    theta = model.code(x).document_code
    shares = {k: share for k, share in model.transform_one(x).items() if share}
    assert shares == pytest.approx({k: v / sum(theta.values()) for k, v in theta.items()})
    codes = model.word_codes(x | {"unknown": 1})
    assert codes.keys() == x.keys()
    assert all(code and min(code.values()) > 0 for code in codes.values())
    assert model.word_codes({"unknown": 1}) == {}


def test_each_control_adds_zeros():
    def topics_used(**settings):
        model = coding_with(**settings)
        return [len(model.code(x).document_code) for x in DOCUMENTS]

    def codes_used(**settings):
        model = coding_with(**settings)
        return sum(len(code) for x in DOCUMENTS for code in model.word_codes(x).values())

    used = [sum(topics_used(document_penalty=penalty)) for penalty in (0, 10, 100)]
    assert used[0] > used[1] > used[2]
    assert max(topics_used(max_active=2)) == 2 < max(topics_used())
    assert codes_used(coupling=10) < codes_used()
    assert codes_used(coupling=10, word_penalty=3) < codes_used(coupling=10)


@pytest.mark.parametrize("length", [4, 40, 4000])
def test_the_defaults_suit_any_length(length):
    model = build(topics.STC, 10)
    X, shares = planted(2000, length=length)
    model.learn_many(X)
    codes = model.transform_many(X)
    assert len(recovered(model)) == 5
    assert (codes == 0).mean() > 0.3
    fitted = codes @ np.linalg.lstsq(codes, shares)[0]
    assert (fitted.argmax(axis=1) == shares.argmax(axis=1)).mean() > 0.8


@pytest.mark.parametrize("kind", [topics.STC, topics.MedSTCClassifier])
def test_codes_are_finite_at_every_corner_of_the_parameters(kind):
    odd = [{3: 1e100, 4: 1e-300}, {7: 1e-300}, dict.fromkeys(range(100), 1e30), *DOCUMENTS[:3]]
    for lam, rho, gamma in itertools.product((0, 1e6), (1e-2, 1e3), (1e-1, 1e9)):
        model = trained(kind, 100, document_penalty=lam, word_penalty=rho, coupling=gamma)
        for x in odd:
            model.learn_one(x, *([0] if model._supervised else []))
            assert np.isfinite([*model.transform_one(x).values(), model.objective(x)]).all()
        model.clone(include_attributes=True)  # loading checks that the state is finite


def test_no_topic_lives_on_rare_words(shared_data):
    posts, model = corpora.raw_posts(), topics.STC(20, seed=0)
    model.learn_many(posts)
    sizes = np.bincount(model.transform_many(posts[:4000]).argmax(axis=1), minlength=20)
    assert sizes.min() > 0.005 * 4000
    n_posts = collections.Counter(word for post in posts for word in post)
    assert all(np.median([n_posts[word] for word in top]) > 30 for top in model.top_words())
