"""Learning from a raw event log, whose labels may come late."""

from streamlearn.events._errors import UnknownKeyError
from streamlearn.events._explanation import Case, Explanation, Reason
from streamlearn.events._models import EventClassifier, EventRegressor
from streamlearn.events._replay import Replay, replay

__all__ = [
    "Case",
    "EventClassifier",
    "EventRegressor",
    "Explanation",
    "Reason",
    "Replay",
    "UnknownKeyError",
    "replay",
]
