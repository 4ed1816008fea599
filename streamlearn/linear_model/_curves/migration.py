"""Reads an additive model of format 1, which had a state of its own kind."""

from typing import Any

import numpy as np

from streamlearn._core.fields import FORMAT_VERSION, Fields
from streamlearn._core.index import NameIndex
from streamlearn.linear_model._sparse.state import LinearState
from streamlearn.linear_model._sparse.targets import TARGET


class AdditiveState(LinearState):
    def restore(self, exported: Any, version: int = FORMAT_VERSION) -> None:
        super().restore(_as_linear(Fields(exported)) if version == 1 else exported, version)


def _as_linear(fields: Fields) -> dict[str, Any]:
    curves, rows = fields.section("curves"), fields.array("waiting", (None, None), missing=True)
    fields.require(rows.shape[1] >= 2, "waiting", "has no targets")
    moments, outputs = curves.section("moments"), NameIndex()
    outputs.add(TARGET)
    concentration = moments.real("concentration", 0)
    form = {
        "curves": fields.raw("curves"),
        "moments": curves.raw("moments"),
        "waiting": np.insert(rows, 2, rows[:, 0], axis=1),  # any score suits the squared loss
        "until_fit": max(curves.integer("waiting") - len(rows), 1),
        "noise": 0.0,
        "rows_seen": len(rows) + (concentration and 1 / concentration),
        "weight_seen": moments.real("total", 0) + float(rows[:, 1].sum()),
    }
    names = {"features": fields.raw("features"), "outputs": outputs.export()}
    return names | {"covariance": True, "form": form}
