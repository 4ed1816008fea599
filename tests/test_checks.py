"""The checks must be able to fail: each of these learners breaks one promise."""

import math

import pytest

from streamlearn import checks
from streamlearn.metric_learning import KNNClassifier


class GuessesEarly(KNNClassifier):
    def predict_one(self, x):
        return super().predict_one(x) or "x"


class ReadsByPosition(KNNClassifier):
    def learn_one(self, x, y):
        super().learn_one(dict(zip(sorted(x, key=repr), x.values(), strict=True)), y)


class SwallowsInfinity(KNNClassifier):
    def learn_one(self, x, y):
        super().learn_one({k: v for k, v in x.items() if v != math.inf}, y)


class LearnsBeforeChecking(KNNClassifier):
    def learn_many(self, X, y):
        super().learn_many(X[:5], y[:5])
        super().learn_many(X, y)


class SkipsARow(KNNClassifier):
    def learn_many(self, X, y):
        super().learn_many(*((X[1:], y[1:]) if len(y) == 47 else (X, y)))


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (GuessesEarly, "neutral"),
        (ReadsByPosition, "order of the keys"),
        (SwallowsInfinity, "expected a ValueError"),
        (LearnsBeforeChecking, "as it was"),
        (SkipsARow, "match a loop"),
    ],
)
def test_a_broken_promise_is_caught(learner, message):
    with pytest.raises(AssertionError, match=message):
        checks.check_estimator(learner())
