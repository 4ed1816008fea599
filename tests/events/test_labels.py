"""How events are opened, labelled and closed."""

import copy
import datetime as dt
import math
import random

import pytest
from river import evaluate, metrics

from streamlearn.events import EventClassifier, EventRegressor, UnknownKeyError
from streamlearn.events._kernel import kernel
from tests.events.logs import ask, at, counts, orders, run, state_of

BOTH = pytest.mark.parametrize("make", [EventClassifier, EventRegressor])


def log_for(make, n, seed=0):
    return orders(n, seed, numeric=make is EventRegressor)


@BOTH
def test_no_later_row_or_label_changes_an_earlier_answer(make):
    log, other = log_for(make, 400), log_for(make, 400, seed=1)
    answers = run(make("at"), log)
    for cut in 30, 170, 333:
        now = log[cut][0]["at"]
        changed = [
            (row, y if known < now else other[i][1], known) if i <= cut else other[i]
            for i, (row, y, known) in enumerate(log)
        ]
        again = run(make("at"), changed)
        assert again[: cut + 1] == answers[: cut + 1]
        assert again[cut + 1 :] != answers[cut + 1 :]


@BOTH
def test_a_label_by_key_and_by_an_equal_row_teach_the_same(make):
    log = log_for(make, 400)
    assert run(make("at"), log, keyed=True) == run(make("at"), log, keyed=False)


def test_progressive_validation_with_a_delay_is_the_honest_loop():
    log = [(row, y, row["at"] + dt.timedelta(hours=5)) for row, y, _ in orders(400)]
    answers = run(EventClassifier("at"), log)
    expected = metrics.LogLoss()
    for answer, (_, y, _) in zip(answers, log, strict=True):
        if answer:
            expected.update(y, answer)
    for stream in [row[:2] for row in log], [(*row[:2], {"key": i}) for i, row in enumerate(log)]:
        score = evaluate.progressive_val_score(
            stream, EventClassifier("at"), metrics.LogLoss(), "at", dt.timedelta(hours=5)
        )
        assert score.get() == pytest.approx(expected.get())


@BOTH
def test_a_row_never_asked_is_learned_as_if_asked_at_its_time(make):
    log, asked, unasked = log_for(make, 300), make("at"), make("at")
    for row, y, _ in log[:-1]:
        asked.predict_one(row)
        asked.learn_one(row, y)
        unasked.learn_one(row, y)
    assert ask(asked, log[-1][0]) == ask(unasked, log[-1][0])


@BOTH
def test_a_key_asked_twice_is_one_event_and_what_if_is_none(make):
    log, model = log_for(make, 200), make("at")
    run(model, log[:-1])
    row = log[-1][0]
    first = ask(model, row, key="k")
    before = state_of(model)
    assert ask(model, dict(reversed(row.items())), key="k") == first
    assert ask(model, row | {"shop": "new"}, key="k") != first
    ask(model, row | {"at": at(900), "new column": 3}, record=False)
    model.predict_many([row])
    model.debug_one(row)
    assert sum(model.feature_importances.values()) == pytest.approx(1)
    assert state_of(model) == before


def test_equal_rows_without_keys_are_labelled_first_in_first_out():
    model, row = EventClassifier("at"), {"at": 5, "shop": "a"}
    model.predict_one(row, key="first")
    model.predict_one(row, key="second")
    model.predict_one(row)
    model.learn_one(row, True)
    assert list(model.pending) == ["second"]
    model.learn_one(row | {"absent": None}, True)
    assert counts(model) == (2, 1)


@BOTH
def test_a_label_for_an_unknown_or_closed_key_changes_nothing(make):
    model = make("at", wait=dt.timedelta(days=1))
    for key, day in ("expired", 0), ("labelled", 2), ("open", 2):
        model.predict_one({"at": at(day)}, key=key)
    model.learn_key("labelled", 1)
    before = state_of(model)
    for key in "expired", "labelled", "never", None:
        with pytest.raises(UnknownKeyError, match=f"no open event has the key {key!r}"):
            model.learn_key(key, 1)
    for y, w in (None, 1), (math.nan, 1), (1, -1):
        with pytest.raises(ValueError, match=r"missing|negative"):
            model.learn_key("open", y, w)
    with pytest.warns(UserWarning, match="after its row's wait"):
        model.learn_one({"at": at(0)}, 1)
    assert state_of(model) == before
    assert model.pending == {"open": at(2)}


@pytest.mark.parametrize("default", [False, None])
def test_a_row_is_closed_once_its_wait_is_over(default):
    model = EventClassifier("at", wait=dt.timedelta(days=1), default=default)
    model.predict_one({"at": at(0)}, key="a")
    model.predict_one({"at": at(1)}, key="b")
    assert list(model.pending) == ["a", "b"]
    model.predict_one({"at": at(1.5)}, key="c")
    assert list(model.pending) == ["b", "c"]
    assert model._learned()["rows"] == (default is not None)


def test_rows_a_little_out_of_order_and_a_mistyped_year_do_no_harm():
    log = orders(1500)
    rng = random.Random(0)
    jumbled = sorted(log, key=lambda entry: entry[0]["at"] + dt.timedelta(hours=3 * rng.random()))
    typo = copy.deepcopy(log)
    typo[300] = log[300][0] | {"at": at(36_500)}, None, None

    def loss(entries):
        model, pairs = EventClassifier("at"), []
        for i, (row, y, _) in enumerate(entries):
            pairs.append((model.predict_proba_one(row, key=i), y))
            if i >= 20 and entries[i - 20][1] is not None:
                model.learn_key(i - 20, entries[i - 20][1])
        return -sum(math.log(answer[y]) for answer, y in pairs[700:]) / 800

    assert max(loss(jumbled), loss(typo)) < 1.1 * loss(log) < 0.5


@pytest.mark.parametrize("is_typo", [True, False])
def test_one_row_from_years_ahead_closes_no_waits_and_two_do(is_typo):
    model = EventClassifier("at", wait=dt.timedelta(days=30), default=False)
    for key in range(200):
        model.predict_one({"at": at(key / 100)}, key=key)
    model.predict_one({"at": at(3650)}, key="far")
    model.predict_one({"at": at(2 if is_typo else 3651)}, key="next")
    assert set(model.pending) == {"far", "next", *range(200 * is_typo)}


def test_a_weight_of_zero_closes_an_event_unlearned():
    model = EventClassifier("at")
    model.predict_one({"at": 0}, key="void")
    model.learn_key("void", False, w=0)
    assert counts(model) == (0, 0)


def test_past_the_limit_the_oldest_open_rows_go_with_a_warning(monkeypatch):
    monkeypatch.setattr(kernel, "MOST_OPEN", 5)
    model = EventClassifier("at")
    for i in range(5):
        model.predict_one({"at": i}, key=i)
    with pytest.warns(UserWarning, match="oldest are being dropped") as caught:
        for i in range(5, 8):
            model.predict_one({"at": i}, key=i)
    assert len(caught) == 1
    assert list(model.pending) == [3, 4, 5, 6, 7]


def test_past_the_limit_ids_that_came_once_go_first_with_a_warning(monkeypatch):
    monkeypatch.setattr(kernel, "MOST_VALUES", 300)
    model = EventRegressor("at")
    with pytest.warns(UserWarning, match="forgets the rarest") as caught:
        for i in range(3000):
            row = {"at": i, "visit": f"v{i}", "shop": f"s{i % 40}"}
            model.learn_one(row, i % 40 + i % 7 / 7)
    assert len(caught) == 1
    assert model._state.values.count == 300
    reasons = model.explain_one({"at": 3000, "shop": "s33"}).reasons
    mean = 33 + sum(i % 7 / 7 for i in range(2633, 3000, 40)) / 10
    assert reasons[0].text == f"shop = 's33': a mean of {mean:.3g} on its last 10 events"


def test_weights_count_and_zero_teaches_nothing():
    model = EventRegressor("at")
    for i in range(900):
        model.predict_one({"at": i}, key=i)
        model.learn_key(i, *[(0.0, 3e6), (8.0, 1e6), (100.0, 0)][i % 3])
    answers = [model.predict_one({"at": 900 + i}, record=False) for i in range(3)]
    assert all(0 <= answer <= 8.5 for answer in answers)
    assert model._state.predictor.target_moments[1] == pytest.approx(
        (2 - model._state.targets.origin) / model._state.targets.unit, abs=0.01
    )
    assert not model.pending


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wait": 60}, "positive timedelta"),
        ({"default": 0}, "give wait too"),
        ({"entities": ["a"], "text": "a"}, "named twice"),
        ({"entities": 3}, "list of columns"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        EventClassifier("at", **options)
