"""Every public learner with a small seeded stream, for the tests that hold them all to one rule."""

from tests.support.cases import events, linear_model, metric_learning, structured, topics
from tests.support.cases.case import Case, answer, learn, learn_many

__all__ = ["CASES", "Case", "answer", "learn", "learn_many"]

FAMILIES = (metric_learning, linear_model, topics, structured, events)
CASES = {case.name: case for family in FAMILIES for case in family.cases()}
