"""Families that do not yet fit every place in a river pipeline."""

import pytest

from tests.support.learners import CASES

PENDING = [
    "linear_model",
    #
    "metric_learning",
    #
    "topics",
]


def expect_failure(request, *names):
    if any(CASES[name].make().__module__.split(".")[1] in PENDING for name in names):
        request.applymarker(pytest.mark.xfail)
