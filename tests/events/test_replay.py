import datetime as dt
import math
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamlearn.events import EventClassifier, EventRegressor, replay
from tests.events.logs import as_table, ask, at, counts, orders, run, state_of


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_replay_is_the_honest_loop_in_any_order(frame):
    log = orders(300)
    expected = run(EventClassifier("at"), log)
    order = random.Random(0).sample(range(300), 300)
    table = frame([as_table(log)[i] for i in order])
    result = replay(EventClassifier("at"), table, "y", "known", progress=False)
    assert type(result.answers) is type(result.over_time) is type(table)
    answers = np.asarray(result.answers)[:, 1]
    assert answers.tolist() == [expected[i].get(True, 0) for i in order]
    losses = [-math.log(a[y]) for a, (_, y, _) in zip(expected, log, strict=True) if a]
    assert (result.rows, result.loss) == (300, pytest.approx(np.mean(losses)))


def test_the_baseline_is_the_mean_of_the_labels_known_at_the_time():
    log = orders(700, numeric=True)
    result = replay(EventRegressor("at"), as_table(log), "y", "known", progress=False)
    means = [[y for _, y, known in log if known < row["at"]] for row, _, _ in log]
    misses = [np.mean(past) - y for past, (_, y, _) in zip(means, log, strict=True) if past]
    assert result.baseline == pytest.approx(np.sqrt(np.mean(np.square(misses))))
    assert result.loss < 0.8 * result.baseline
    rows, losses = np.array(result.over_time["rows"]), np.array(result.over_time["loss"])
    assert 50 <= len(rows) <= 100
    assert np.sqrt(rows @ losses**2 / rows.sum()) == pytest.approx(result.loss)
    prediction, lower, upper = result.answers[-1]
    assert lower < prediction < upper


def test_rows_of_one_instant_never_see_each_others_labels():
    rng = random.Random(0)
    table = [{"at": at(day), "y": y} for day in range(100) for y in [rng.random() < 0.5] * 10]
    result = replay(EventClassifier("at"), table, "y", progress=False)
    assert result.loss > 0.65


def test_learn_many_with_label_times_is_a_replay(capsys):
    log, replayed, learned = orders(200), EventClassifier("at"), EventClassifier("at")
    table = pd.DataFrame(as_table(log))
    replay(replayed, table, "y", "known")
    assert "200/200" in capsys.readouterr().err
    learned.learn_many(table.drop(columns=["y", "known"]), table["y"], label_time=table["known"])
    assert state_of(learned) == state_of(replayed)
    assert counts(learned) == (200, 0)
    assert learned.predict_proba_many(table[:1]).iloc[0].to_dict() == ask(
        learned, log[0][0], record=False
    )


def test_a_model_goes_live_from_a_past_log_with_its_open_events():
    log, live = orders(400), EventClassifier("at")
    now = log[-1][0]["at"]
    past = [(x, y, known) if known < now else (x, None, None) for x, y, known in log]
    table = pd.DataFrame(as_table(past)).assign(order=range(400))
    replayed, learned = EventClassifier("at"), EventClassifier("at")
    replay(replayed, table, "y", "known", key="order", progress=False)
    X = table.drop(columns=["y", "known", "order"])
    learned.learn_many(X, table["y"], label_time=table["known"], keys=table["order"])
    run(live, log)
    assert len(live.pending) > 10
    for model in replayed, learned:
        assert model.pending == live.pending and "order" not in model.column_roles
        assert ask(model, log[-1][0], record=False) == pytest.approx(
            ask(live, log[-1][0], record=False), abs=0.02
        )
    before = state_of(learned)
    with pytest.raises(ValueError, match="give label_time"):
        learned.learn_many(X, table["y"])
    for keys in table["order"], table["order"] // 2 + 400:
        with pytest.raises(ValueError, match="is that of another row"):
            learned.learn_many(X, table["y"], label_time=table["known"], keys=keys)
    assert state_of(learned) == before


def test_missing_labels_stay_open_and_late_ones_are_counted():
    table = [
        {"at": at(0), "y": True, "known": at(3)},
        {"at": at(1), "y": False, "known": None},
        {"at": at(2.5), "y": None, "known": None},
    ]
    model = EventClassifier("at", wait=dt.timedelta(days=2), default=False)
    with pytest.warns(UserWarning, match="1 labels came after"):
        replay(model, table, "y", "known", progress=False)
    assert counts(model) == (2, 1)


def test_a_wrong_column_gets_the_right_ones_and_a_bad_row_changes_nothing():
    table, model = as_table(orders(50)), EventClassifier("at")
    before = state_of(model)
    with pytest.raises(ValueError, match=r"target 'Y' is none .*'shop'"):
        replay(model, table, "Y")
    table[40]["amount"] = "n/a"
    with pytest.raises(TypeError, match="row 40, column 'amount'"):
        replay(model, table, "y", "known")
    assert state_of(model) == before
