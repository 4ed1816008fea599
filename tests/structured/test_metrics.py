import math

import pytest
from river import metrics

from streamlearn.structured import ChunkF1, TokenAccuracy


@pytest.mark.parametrize(
    ("truth", "predicted", "f1"),
    [
        ("B-A I-A O B-B", "I-A I-A O I-B", 1),
        ("B-A B-A", "B-A I-A", 0),
        ("B-A I-B", "B-A B-B", 1),
        ("B-A E-A S-A", "I-A L-A U-A", 1),
        ("PER PER O LOC", "PER O O LOC", 0.5),
        ("O O", "O O", 0),
    ],
)
def test_chunk_f1(truth, predicted, f1):
    metric = ChunkF1()
    metric.update(truth.split(), predicted.split())
    metric.update(["B-X"], None)
    metric.revert(["B-X"], None)
    assert metric.get() == f1


@pytest.mark.parametrize(
    "label", ["M-X", "M", "B_X", "B.X", "b-x", "X-B", "X_I", 1, "1", ("B", "X")]
)
def test_chunk_f1_refuses_tags_that_it_would_misread(label):
    metric = ChunkF1()
    metric.update(["B-X"], ["B-X"])
    for truth, predicted in ([label], ["O"]), (["O"], [label]):
        with pytest.raises(ValueError, match="not a chunk tag"):
            metric.update(truth, predicted)
    assert metric.get() == 1


def test_unknown_labels_are_not_scored():
    both = TokenAccuracy() + ChunkF1()
    both.update(
        ["B-A", None, "O", "B-B", "O", "B-C", "O", math.nan],
        ["B-A", "I-A", "O", "B-B", "O", "B-A", "O", "B-A"],
    )
    assert both.get() == [5 / 6, 1 / 2]


def test_only_metrics_of_sentences_add_up():
    assert len(TokenAccuracy() + ChunkF1() + TokenAccuracy()) == 3
    with pytest.raises(ValueError, match="Accuracy does not"):
        ChunkF1() + metrics.Accuracy()


def test_a_labelled_arc_needs_both_its_head_and_its_label():
    metric = TokenAccuracy()
    metric.update([[2, "det"], [0, "root"], [2, "obj"]], [(2, "det"), (3, "root"), (2, "obl")])
    assert metric.get() == 1 / 3
