"""The floors that real tables set, on the four smallest. `benchmarks/peers/events.py` has all."""

import warnings

import pytest

from benchmarks import event_logs
from streamlearn import events

# Scores to beat: the best peer's on the first two, and near the best constant's on the last
FLOORS = {"cab_cancel": 0.841, "avocado_prices": 0.516, "task_hours": 0.55, "shipment_late": 1.02}


@pytest.fixture(scope="module")
def logs(shared_data):
    return {log.name: log for log in event_logs.logs()}


@pytest.mark.parametrize("name", FLOORS)
def test_a_real_log_needs_only_its_time_column_and_gives_no_warning(logs, name):
    log = logs[name]
    model = (events.EventClassifier if log.classifies else events.EventRegressor)(log.time)
    with warnings.catch_warnings(action="error"):
        answers = event_logs.answers_of(model, log, log.rows.to_dict("records"))
    assert log.score(answers) < FLOORS[name]
    assert {model.column_roles[column] for column in log.text} <= {"text"}


@pytest.mark.parametrize("name", ["hotel_cancel", "flight_delay", "shipment_late"])
def test_a_real_label_time_left_in_the_row_is_pointed_out(logs, name):
    log = logs[name]
    table = log.rows.assign(y=log.y, known=log.known_at, closed=log.known_at.astype("M8[s]"))
    model = (events.EventClassifier if log.classifies else events.EventRegressor)(log.time)
    with pytest.warns(UserWarning, match="gives the answer away") as caught:
        events.replay(model, table[:3000], "y", "known", progress=False)
    assert ["'closed'" in str(warning.message) for warning in caught] == [True]
