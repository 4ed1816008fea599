import itertools
import re

import numpy as np
import pytest
from scipy.special import softmax

from streamlearn.structured import CRF, M3N, MaxEnDNet
from tests.support.contract import assert_same_state

# Each scheme as a regular language over its tags, and a sentence that has them all.
LANGUAGES = {
    "IOB2": r"(O |B-(\w) (I-\2 )*)*",
    "IOBES": r"(O |S-\w |B-(\w) (I-\2 )*E-\2 )*",
    "BILOU": r"(O |U-\w |B-(\w) (I-\2 )*L-\2 )*",
}
EXAMPLES = {
    "IOB2": "B-a I-a O B-b I-b",
    "IOBES": "B-a I-a E-a O S-a B-b E-b",
    "BILOU": "B-a I-a L-a O U-a B-b L-b",
}


def trained(tagger, scheme):
    rng, model, y = np.random.default_rng(0), tagger(scheme=scheme), EXAMPLES[scheme].split()
    model.learn_many(rng.normal(size=(5, len(y), 3)), [y] * 5)
    return model, 3 * rng.normal(size=(4, 3))


def valid_labellings(model, x):
    weights, links, scores = model.weights, model.transitions, {}
    for y in itertools.product(model.labels, repeat=len(x)):
        if re.fullmatch(LANGUAGES[model.scheme], " ".join(y) + " "):
            scores[y] = sum(links[pair] for pair in itertools.pairwise([None, *y, None]))
            for token, label in zip(x, y, strict=True):
                scores[y] += sum(weights[label].get(j, 0) * v for j, v in enumerate(token))
    return scores


@pytest.mark.parametrize("scheme", LANGUAGES)
@pytest.mark.parametrize("tagger", [CRF, M3N, MaxEnDNet])
@pytest.mark.parametrize("known", [{}, {1: {"I-a", "B-b"}, 3: ["O", "B-a", "never seen"]}])
def test_answers_range_over_exactly_the_valid_labellings(tagger, scheme, known):
    model, x = trained(tagger, scheme)
    scores = valid_labellings(model, x)
    if tagger is CRF:
        scores = dict(zip(scores, np.log(softmax(list(scores.values()))), strict=True))
    scores = {y: s for y, s in scores.items() if all(y[i] in known[i] for i in known)}
    top = {tuple(y): score for y, score in model.predict_top(x, 10**9, known)}
    assert top == pytest.approx(scores)
    assert scores[tuple(model.predict_one(x, known))] == pytest.approx(max(scores.values()))
    for i, marginals in enumerate(model.predict_proba_one(x, known) if tagger is CRF else ()):
        expected = dict.fromkeys(model.labels, 0.0)
        for y, share in zip(scores, softmax(list(scores.values())), strict=True):
            expected[y[i]] += share
        assert marginals == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_function_sees_none_at_both_ends():
    def rises(previous, label):
        return (
            label == 0
            if previous is None
            else previous == 2
            if label is None
            else label >= previous
        )

    model = CRF(scheme=rises)
    model.learn_one([["a"], ["b"], ["c"]], [0, 1, 2])
    assert sorted(y for y, _ in model.predict_top([["c"]] * 3, 9)) == [
        [0, 0, 2],
        [0, 1, 2],
        [0, 2, 2],
    ]


@pytest.mark.parametrize(
    ("scheme", "y", "words"),
    [
        ("IOB2", ["I-a", "O"], "token 0 in row 1.*'I-a' come first"),
        ("IOB2", ["B-a", "I-b"], "token 1 in row 1.*'I-b' follow 'B-a'"),
        ("IOBES", [None, "B-a"], "'B-a' come last"),
        ("IOB2", ["S-a", "O"], "not in IOB2"),
        ("IOB2", [None, "NOUN", None], "not in IOB2"),
        ("BILOU", ["O", 3], "not a chunk tag"),
    ],
)
def test_labels_that_break_the_scheme_are_refused(scheme, y, words):
    model = CRF(scheme=scheme)
    with pytest.raises(ValueError, match=words):
        model.learn_many([[["a"]], [["b"]] * len(y)], [["O"], y])
    with pytest.raises(ValueError):
        model.learn_one([["b"]] * len(y), y)
    assert_same_state(model, model.clone())


def test_too_few_labels_give_no_answer_and_a_contradiction_an_error():
    model, x = CRF(scheme="IOBES"), [["a"]] * 3
    model.learn_one(x[:2], ["B-a", "E-a"])
    assert (model.predict_one(x), model.predict_top(x, 2)) == (None, [])
    assert model.predict_proba_one(x) == [{}] * 3
    assert model.predict_one(x, {0: "S-new"}) == ["S-new", "B-a", "E-a"]
    for verb in model.predict_one, model.predict_proba_one:
        with pytest.raises(ValueError, match="agrees with known"):
            verb(x[:2], {0: "E-a"})
    with pytest.raises(ValueError, match="no label for position 0"):
        model.predict_one(x, {0: set()})


def test_a_scheme_can_be_added_to_a_trained_tagger():
    model = CRF()
    model.learn_many([[["the"], ["dog"]]] * 9, [["B-NP", "I-NP"]] * 9)
    assert model.predict_one([["dog"]]) == ["I-NP"]
    strict = model.clone({"scheme": "IOB2"}, include_attributes=True)
    assert strict.predict_one([["dog"]]) == ["B-NP"]


def test_a_frozenset_that_was_learned_is_one_label():
    model, both = M3N(), frozenset("ab")
    model.learn_one([["x"], ["y"], ["z"]], ["a", both, "c"])
    assert model.predict_one([["x"]], {0: both}) == [both]
    assert model.predict_one([["x"]], {0: frozenset("ac")}) == ["a"]
