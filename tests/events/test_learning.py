"""What the event models learn, against the truth of generated logs."""

import datetime as dt

import numpy as np
import pytest

from streamlearn.events import EventClassifier, EventRegressor
from tests.events.logs import at, orders, run


def timed(n, days, seed=0):
    rng = np.random.default_rng(seed)
    return rng, np.sort(rng.uniform(0, days, n))


def test_quick_cancellations_do_not_make_far_bookings_look_cancelled():
    """A stay is known only after the lead time, which has no bearing on the outcome."""
    rng, times = timed(5000, 100)
    lead, cancels = rng.uniform(0, 80, 5000), rng.random(5000) < 0.3
    known = times + np.where(cancels, rng.random(5000) * lead / 4, lead + 2)
    log = [
        ({"at": at(t), "arrival": at(t + ahead)}, bool(y), at(k))
        for t, ahead, y, k in zip(times, lead, cancels, known, strict=True)
    ]
    is_known_at_the_end = known < 100
    assert cancels[is_known_at_the_end & (lead > 60)].mean() > 0.5  # the trap
    answers = np.array([answer[True] for answer in run(EventClassifier("at"), log)[2500:]])
    for rows in lead[2500:] < 20, lead[2500:] > 60:
        assert answers[rows].mean() == pytest.approx(0.3, abs=0.06)


def test_clicks_that_come_at_once_and_a_default_after_the_wait():
    rng, times = timed(5000, 30)
    ads = rng.integers(2, size=5000)
    clicks = rng.random(5000) < np.array([0.05, 0.25])[ads]
    log = [
        ({"at": at(t), "ad": "ab"[ad]}, True, at(t + 0.01) if click else None)
        for t, ad, click in zip(times, ads, clicks, strict=True)
    ]
    model = EventClassifier("at", wait=dt.timedelta(days=7), default=False)
    answers = np.array([answer[True] for answer in run(model, log)])
    for ad, rate in enumerate([0.05, 0.25]):
        for start in 10, 20:
            rows = (ads == ad) & (start < times) & (times < start + 10)
            assert answers[rows].mean() == pytest.approx(rate, abs=0.04)


def test_a_passing_spell_counts_for_the_next_row_and_not_for_next_month():
    rng, spell, model = np.random.default_rng(0), 0.0, EventRegressor("at")
    for i in range(4000):
        spell = 0.98 * spell + rng.normal(0, 0.2) if i < 3970 else 2.5
        model.learn_one({"at": at(i / 100), "shop": f"s{i % 5}"}, 10 + spell + rng.normal(0, 0.3))
    soon, later = (model.predict_one({"at": at(t), "shop": "s0"}, record=False) for t in (40, 70))
    assert soon == pytest.approx(12.5, abs=0.5)
    assert later == pytest.approx(10, abs=0.6)


def test_a_weekly_pause_is_usual_and_fades_no_history():
    rng, levels, model, errors = np.random.default_rng(0), np.zeros(40), EventRegressor("at"), []
    for week in range(80):
        levels += rng.normal(0, 0.2, 40)
        answers = [
            model.predict_one({"at": at(7 * week), "shop": f"s{i}"}, key=i) for i in range(40)
        ]
        errors.append(answers - levels)
        for i in range(40):
            model.learn_key(i, levels[i])
    assert np.std(errors[40:]) < 0.3 < levels.std() / 4


def test_purchases_sum_to_their_total():
    rng, times = timed(6000, 30)
    spent = np.where(rng.random(6000) < 0.1, rng.lognormal(3, 0.7, 6000), 0)
    log = [
        ({"at": at(t), "page": f"p{rng.integers(9)}"}, y, at(t + rng.random()) if y else None)
        for t, y in zip(times, spent, strict=True)
    ]
    answers = run(EventRegressor("at", wait=dt.timedelta(days=5), default=0), log)[2500:]
    assert min(answers) >= 0
    assert np.mean(answers) == pytest.approx(spent.mean(), rel=0.1)


def test_long_tasks_that_end_late_do_not_pull_the_estimate_down():
    rng, times = timed(4000, 60)
    days = rng.uniform(0, 30, 4000)
    log = [({"at": at(t)}, y, at(t + y)) for t, y in zip(times, days, strict=True)]
    assert days[times + days < 50].mean() < 13.2  # the trap
    assert np.mean(run(EventRegressor("at"), log)[2700:]) == pytest.approx(15, abs=1.0)


def test_labels_whose_delay_says_nothing_are_not_held_back():
    model = EventClassifier("at")
    run(model, orders(2000))
    assert len(model._state.ledger.held) <= 5


def test_labels_that_all_come_at_the_end_are_learned():
    log, model = orders(1200), EventClassifier("at")
    for key, (row, _, _) in enumerate(log[:1000]):
        model.predict_one(row, key=key)
    for key, (_, y, _) in enumerate(log[:1000]):
        model.learn_key(key, y)
    assert np.mean([model.predict_one(row, record=False) == y for row, y, _ in log[1000:]]) > 0.78


def test_intervals_hold_their_share_and_follow_the_row():
    rng, times = timed(4000, 80)
    noisy = rng.random(4000) < 0.15
    y = 5 * np.sin(times / 5) + rng.normal(size=4000) * np.where(noisy, 5, 1)
    log = [
        ({"at": at(t), "noisy": bool(flag)}, target, at(t + rng.exponential(2)))
        for t, flag, target in zip(times, noisy, y, strict=True)
    ]
    model = EventRegressor("at", confidence_level=0.9)
    intervals = run(model, log, asking=lambda m, row, key: m.predict_one(row, True, key=key))
    assert intervals[0].width == np.inf
    held = np.array([target in interval for target, interval in zip(y, intervals, strict=True)])
    assert held[1000:].mean() == pytest.approx(0.9, abs=0.03)
    assert held[1000:][noisy[1000:]].mean() > 0.82


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-12), (0, 1e40)])
def test_the_unit_of_the_target_does_not_matter(shift, scale):
    log = orders(600, numeric=True)
    truth = np.array([y for _, y, _ in log])
    plain = np.array(run(EventRegressor("at"), log))
    moved = run(EventRegressor("at"), [(row, shift + scale * y, known) for row, y, known in log])
    error = np.std(((np.array(moved) - shift) / scale - truth)[300:])
    assert error == pytest.approx(np.std((plain - truth)[300:]), rel=0.02)


@pytest.mark.filterwarnings("ignore:a target of")
@pytest.mark.parametrize("spoil", ["targets", "first target", "fill values", "huge cell"])
def test_false_values_do_no_lasting_harm(spoil):
    log = orders(2000, numeric=True)

    def error(entries):
        answers = run(EventRegressor("at"), entries)
        return np.sqrt(np.mean([(a - y) ** 2 for a, (_, y, _) in zip(answers, log)][1200:]))  # noqa: B905

    spoiled = list(log)
    rows = {"targets": [200, 900], "first target": [0], "huge cell": [5]}
    for i in rows.get(spoil, range(7, 2000, 50)):
        row, y, known = log[i]
        cell = {"amount": 1e90 if spoil == "huge cell" else -9999}
        spoiled[i] = (row, 1e12, known) if "target" in spoil else (row | cell, y, known)
    assert error(spoiled) < 1.08 * error(log)


def test_huge_true_amounts_are_believed():
    rng, times = timed(4000, 40)
    fraud = rng.random(4000) < 0.01
    amounts = np.where(fraud, rng.normal(20_000, 3000, 4000), rng.lognormal(3.5, 0.6, 4000))
    model = EventClassifier("at")
    for t, amount, y in zip(times, amounts, fraud, strict=True):
        model.learn_one({"at": at(t), "amount": amount}, bool(y))
    for amount in 40, 18_000, 25_000, 1e6, 1e12:
        answer = model.predict_proba_one({"at": at(40), "amount": amount}, record=False)
        assert (answer[True] > 0.5) == (amount > 40)


def test_a_few_huge_orders_count_in_the_total():
    rng, times = timed(5000, 50)
    quantity = np.where(
        rng.random(5000) < 0.02, rng.integers(100, 300, 5000), rng.integers(1, 5, 5000)
    )
    log = [
        ({"at": at(t), "quantity": int(q)}, 3.0 * q + rng.normal(), at(t + 0.1))
        for t, q in zip(times, quantity, strict=True)
    ]
    answers = np.array(run(EventRegressor("at"), log))[2000:]
    for rows in quantity[2000:] < 5, quantity[2000:] > 5:
        assert answers[rows].sum() == pytest.approx(3 * quantity[2000:][rows].sum(), rel=0.1)


def test_classes_may_come_at_any_time_up_to_the_limit():
    model = EventClassifier("at")
    assert model.predict_proba_one({"at": 0}, key="early") == {}
    for i in range(3000):
        label = i * 7 % min(1 + i // 40, 20)
        model.learn_one({"at": i, "hint": f"h{label // 2}", "side": label % 2}, f"c{label}")
    model.learn_key("early", "c19")
    assert model.predict_one({"at": 3000, "hint": "h8", "side": 1}) == "c17"
    model.learn_many([{"at": 3001}] * 236, range(236))
    with pytest.raises(ValueError, match="257 classes"):
        model.learn_one({"at": 3002}, "one more")
    assert sum(model.predict_proba_one({"at": 3002}).values()) == pytest.approx(1)


def test_it_explains_itself_in_the_users_columns():
    log, model = orders(2500), EventClassifier("at")
    run(model, log)
    importances = model.feature_importances
    assert set(list(importances)[:3]) == {"shop", "note", "amount"}
    assert importances["colour"] + importances["due"] < 0.15
    row = log[-1][0] | {"note": "w1 w2 BROKEN w3", "amount": 900.0}
    explanation = model.explain_one(row, n_cases=3)
    assert explanation.answer == model.predict_proba_one(row, record=False)
    reasons = {reason.column: reason for reason in explanation.reasons}
    assert reasons["note"].text.startswith("note: the words 'broken'")
    assert min(reasons["note"].effect, reasons["amount"].effect) > 0
    given = sorted(
        (known, y) for x, y, known in log if x["shop"] == row["shop"] and known < row["at"]
    )
    n_true = sum(y for _, y in given[-10:])
    assert reasons["shop"].text == f"shop = {row['shop']!r}: True on {n_true} of its last 10 events"
    for case in explanation.cases:
        past, y, _ = log[case.key]
        assert (case.time, case.y, case.x["amount"]) == (past["at"], y, past["amount"])
        assert "broken" in case.x["note"]
    assert reasons["note"].text in model.debug_one(row)
