"""What every public learner must pass: river's checks and ours."""

import numpy as np
import pytest
from river import checks as river_checks
from river import datasets

from streamlearn import checks


class BundledYeast(datasets.Yeast):
    """Stands in for the Music set, which river's multi-label checks would download."""

    def take(self, n):
        for x, y in super().take(n):
            yield dict(list(x.items())[:12]), dict(list(y.items())[:4])


class MadeUpFrauds:
    """Stands in for the CreditCard set, which river's anomaly checks would download."""

    def take(self, n):
        rng = np.random.default_rng(0)
        for i in range(n // 4):
            is_fraud = i % 50 == 49
            yield (
                dict(zip("abcde", rng.normal(0, 1 + 4 * is_fraud, 5).tolist(), strict=True)),
                is_fraud,
            )


def assert_passes_river_checks(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets, "Music", BundledYeast)
        patch.setattr(datasets, "CreditCard", MadeUpFrauds)
        river_checks.check_estimator(model)


def assert_passes_all_checks(model):
    checks.check_estimator(model)
    assert_passes_river_checks(model)


def assert_same_state(a, b):
    """Two learners, or two exports, are equal bit for bit."""
    a, b = (m if isinstance(m, dict) else m.__getstate__()["state"] for m in (a, b))
    np.testing.assert_equal(a, b)
