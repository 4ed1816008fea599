"""One table of fields drives a part's allocation, growth, clearing, export and loading."""

import numpy as np
import pytest

from streamlearn._core.fields import Fields
from streamlearn._core.layout import Array, Axis, Child, Integer, Real
from streamlearn._core.part import Part


class Leaf(Part):
    FIELDS = (Array("table", (2, "slots"), np.float32, fill=1, low=0),)

    def __init__(self):
        self.allocate()


class Root(Part):
    FIELDS = (
        Integer("width"),
        Axis("slots", "width"),
        Real("clock", low=0),
        Array("stamps", ("slots",), high="clock"),
        Array("square", ("slots", "slots")),
        Array("scratch", ("slots",), stored=False),
        Child("leaf"),
        Child("absent"),
    )

    def __init__(self):
        self.width, self.clock, self.leaf, self.absent = 0, 0.0, Leaf(), None
        self.allocate()

    def after_load(self, fields):
        fields.require(np.array_equal(self.square, self.square.T), "square", "is not symmetric")
        return 0


def filled():
    root = Root()
    root.grow("slots", 3)
    root.width, root.clock = 3, 9.0
    root.stamps[:3], root.square[:3, :3], root.leaf.table[:, :3] = [7, 8, 9], 5, [2, 3, 4]
    return root


def test_growth_keeps_what_was_there_and_fills_the_rest():
    root = filled()
    root.grow("slots", 40, most=50)
    assert root.square.shape == (50, 50)
    assert root.scratch.shape == (50,)
    assert root.stamps.tolist() == [7, 8, 9] + [0] * 47
    assert root.leaf.table.tolist() == [[2, 3, 4] + [1] * 47] * 2


def test_clearing_resets_every_axis_of_that_name_in_the_children_too():
    root = filled()
    root.clear("slots", [1])
    exported = root.dump()
    assert exported["stamps"].tolist() == [7, 0, 9]
    assert exported["square"].tolist() == [[5, 0, 5], [0, 0, 0], [5, 0, 5]]
    assert exported["leaf"]["table"].tolist() == [[2, 1, 4]] * 2


def test_an_export_holds_only_what_is_in_use_and_loads_whole():
    exported, copy = filled().dump(), Root()
    assert "scratch" not in exported
    copy.load(Fields(exported))
    np.testing.assert_equal(copy.dump(), exported)
    assert len(copy.scratch) >= 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"width": 2**40}, "stamps has shape"),
        ({"clock": 8.0}, "stamps leaves the range"),
        ({"square": np.tri(3)}, "square is not symmetric"),
        ({"leaf": {"table": np.ones((2, 3))}}, "leaf.table is not an array of float32"),
        ({"absent": {}}, "absent does not fit"),
    ],
)
def test_damage_is_named(damage, message):
    with pytest.raises(ValueError, match=message):
        Root().load(Fields(filled().dump() | damage))
