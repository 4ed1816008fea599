"""Names keep their types, and what cannot be stored says so."""

import collections
import datetime
import decimal
import enum
import fractions
import math
import pickle
import uuid

import numpy as np
import pandas as pd
import pytest
from river import preprocessing

import streamlearn
from streamlearn import penalties
from streamlearn.metric_learning import MDML, KNNClassifier
from streamlearn.persist._values import Decoder, Encoder

ZONE = datetime.timezone(datetime.timedelta(hours=-3))
NAMES = [
    *("1", 1, True, 1.0, -0.0, 0.1, math.inf, -(10**5000), 2**64, 1 + 2j, b"\xff\0", "$tuple"),
    *("é\0😀", "\ud83d\ude00", (), ("a", (1, None), 2.5), frozenset({"a", 1, (2,)})),
    *(np.int64(3), np.uint8(3), np.float32(0.1), np.float64(0.1), np.str_("a"), np.bytes_(b"a")),
    *(np.True_, np.datetime64("2020-01-02T03", "ns"), np.timedelta64(3, "D")),
    *(decimal.Decimal("1.50"), fractions.Fraction(1, 3), uuid.UUID(int=7)),
    *(datetime.date(2020, 1, 2), datetime.time(1, 2, fold=1), datetime.timedelta(1, 2, 3)),
    datetime.datetime(2020, 1, 2, 3, tzinfo=ZONE),
    *(pd.Timestamp("2020-01-02 03:04:05.000000006"), pd.Timestamp("2020-07-01", tz=ZONE)),
    *(pd.Timedelta(5, "ns"), pd.Period("2020-03", "M"), *pd.cut([0.5, 30], [0, 18.5, np.inf])),
    pd.Interval(pd.Timestamp("2020"), pd.Timestamp("2021"), "left"),
]


@pytest.mark.parametrize("name", NAMES, ids=lambda name: type(name).__name__)
def test_features_and_labels_keep_their_types(name, tmp_path):
    model = KNNClassifier()
    model.learn_one({name: 2.0}, name)
    streamlearn.save(model, tmp_path / "model")
    ((x, label, _),) = streamlearn.load(tmp_path / "model").neighbors({name: 2.0})
    for loaded in (*x, label):
        assert type(loaded) is type(name)
        assert loaded == name
        assert isinstance(name, int | frozenset) or repr(loaded) == repr(name)


@pytest.mark.parametrize(
    "value",
    [
        {"$array": [0, "<f8", []], 1: {2}},
        {"$learner": 1},
        penalties.L1(0.1, {("a", 1): 2.0}) + penalties.MultiTask(None, "linf"),
        penalties.GroupLasso(0.1, {("g", 1): range(3), "h": {"a"}}, {"h": 2}),
        penalties.TreeLasso(0.1, (0.9, [(0.2, ["a", 1]), "b"])),
        penalties.GraphFusedLasso(0.1, [("a", "b"), (1, ("c", 2), -0.5)]),
    ],
)
def test_parameters_come_back(value):
    assert repr(Decoder(None).decode(Encoder().encode(value, "test"))) == repr(value)


class Colour(enum.IntEnum):
    RED = 1


class MyMetric(MDML):
    pass


class MyPenalty(penalties.L1):
    pass


Point = collections.namedtuple("Point", "x y")


def with_label(label):
    model = KNNClassifier()
    model.learn_one({"a": 1.0}, label)
    return model


@pytest.mark.parametrize(
    ("model", "culprit"),
    [
        (preprocessing.StandardScaler() | KNNClassifier(), "Pipeline"),
        (MyMetric(), "MyMetric"),
        (KNNClassifier(metric=MyMetric()), "parameters.metric .* MyMetric"),
        (with_label(Colour.RED), "Colour"),
        (with_label(Point(1, 2)), "Point"),
    ],
)
def test_what_cannot_be_stored_points_to_pickle(model, culprit, tmp_path):
    with pytest.raises(TypeError, match=f"{culprit}.*pickle"):
        streamlearn.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert type(pickle.loads(pickle.dumps(model))) is type(model)


@pytest.mark.parametrize("penalty", [MyPenalty(0.1), penalties.GroupLasso(0.1, str.upper)])
def test_code_in_a_penalty_points_to_pickle(penalty):
    with pytest.raises(TypeError, match="pickle"):
        Encoder().encode(penalties.L2(1.0) + penalty, "penalty")
