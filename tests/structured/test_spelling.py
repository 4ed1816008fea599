"""Labels as people type them."""

import copy
import unicodedata

import pytest

from streamlearn.structured import CRF, M3N, DependencyParser, MultiLabelM3N, TokenAccuracy
from tests.support.contract import assert_same_state

pytestmark = pytest.mark.filterwarnings("error")
TIDY = ["café", "leaves", None]
TYPED = [unicodedata.normalize("NFD", "café"), " leaves ", ""]


def teach(model, labels):
    if isinstance(model, MultiLabelM3N):
        model.learn_one({"a": 1}, dict.fromkeys(labels[:2], True))
    elif isinstance(model, DependencyParser):
        model.learn_one([("a", "X")] * 3, list(zip([0, 1, 1], labels, strict=True)))
    else:
        model.learn_many([[["a"], ["b"], ["c"]]], [labels])
    return model


every_model = pytest.mark.parametrize(
    "model", [CRF(), M3N(), DependencyParser(labelled=True), MultiLabelM3N()]
)


@every_model
def test_spaces_and_unicode_form_do_not_matter_and_a_blank_is_unknown(model):
    assert_same_state(teach(copy.deepcopy(model), TYPED), teach(copy.deepcopy(model), TIDY))


@every_model
def test_a_label_in_another_case_gets_one_message(model):
    model = teach(copy.deepcopy(model), TIDY)
    with pytest.warns(UserWarning, match="'Leaves' here and 'leaves' earlier"):
        teach(model, ["café", "Leaves", None])
    teach(model, ["Café", "Leaves", None])


def test_known_labels_and_metrics_are_spelled_alike():
    x, model, metric = [["a"], ["b"], ["c"]], teach(CRF(), TIDY), TokenAccuracy()
    answer = model.predict_one(x, known=dict(enumerate(TYPED)))
    assert answer[:2] == TIDY[:2]
    metric.update(TYPED, answer)
    assert metric.get() == 1
