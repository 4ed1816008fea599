import functools

import pytest
from river import checks, compose

from streamlearn.events import EventClassifier, EventRegressor
from tests.events.logs import orders, run

# These drop the time, which every row needs, or expect that asking records nothing.
UNFITTING = (
    "check_disappearing_features",
    "check_radically_disappearing_features",
    "check_emerging_features",
    "check_learn_many_matches_learn_one",
    "check_predict_many_matches_predict_one",
    "check_predict_proba_many_matches_predict_proba_one",
)


def each_check():
    for make in EventClassifier, EventRegressor:
        named = {check.__name__: check for check in checks.yield_checks(make("at"))}
        for name in sorted(named.keys() - set(UNFITTING)):
            yield pytest.param(make, named[name], id=f"{make.__name__}-{name}")


@pytest.mark.parametrize(("make", "check"), list(each_check()))
def test_rivers_checks_pass_on_a_log(make, check):
    if "dataset" in getattr(check, "keywords", ()):
        log = orders(120, numeric=make is EventRegressor)
        rows = [({"at": 60.0 * i, "amount": x["amount"]}, y) for i, (x, y, _) in enumerate(log)]
        check = functools.partial(check, dataset=rows)
    check(make("at"))


def test_keys_pass_through_a_pipeline():
    log, pipeline = orders(200), compose.Discard("colour") | EventClassifier("at")
    plain = [({name: row[name] for name in row.keys() - {"colour"}}, *rest) for row, *rest in log]
    assert run(pipeline, log, keyed=False) == run(EventClassifier("at"), plain)
    pipeline.predict_proba_one(log[-1][0], key="k")
    assert "k" in pipeline["EventClassifier"].pending
