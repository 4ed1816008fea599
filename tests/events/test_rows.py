"""Rows go in raw."""

import datetime as dt
import decimal
import enum
import random
import uuid
import warnings

import numpy as np
import pandas as pd
import pytest

from streamlearn.events import EventClassifier, EventRegressor
from tests.events.logs import ask, at, orders, run, state_of

EAST = dt.timezone(dt.timedelta(hours=2))
FORMS = {
    "iso": dt.datetime.isoformat,
    "iso with a space": str,
    "iso in UTC": lambda t: t.isoformat() + "Z",
    "zone": lambda t: t.replace(tzinfo=dt.UTC).astimezone(EAST),
    "iso with a zone": lambda t: t.replace(tzinfo=dt.UTC).astimezone(EAST).isoformat(),
    "pandas": pd.Timestamp,
    "pandas with a zone": lambda t: pd.Timestamp(t, tz="UTC").tz_convert("Asia/Tokyo"),
    "numpy": lambda t: np.datetime64(t, "ns"),
    "unix": lambda t: t.replace(tzinfo=dt.UTC).timestamp(),
    "whole unix": lambda t: np.int64(t.replace(tzinfo=dt.UTC).timestamp()),
}


def answers_with(change, n=150, **options):
    def asking(model, row, key):
        return ask(model, change(row), key=key)

    return run(EventClassifier("at", **options), orders(n), asking=asking)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_time_gives_the_same_answers(form):
    def rewritten(row):
        return row | {name: FORMS[form](row[name]) for name in ("at", "due")}

    assert answers_with(rewritten) == answers_with(dict)


def test_a_date_is_its_midnight():
    def dated(row, kind):
        return row | {"at": kind(row["at"].year, row["at"].month, row["at"].day)}

    assert answers_with(lambda row: dated(row, dt.date)) == answers_with(
        lambda row: dated(row, dt.datetime)
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda row: dict(reversed(row.items())),
        lambda row: row | {"shop": f" {row['shop']}\u00a0", "colour": np.str_(row["colour"])},
        lambda row: row | {"amount": decimal.Decimal(str(row["amount"]))},
        lambda row: row | {"amount": f"${row['amount']:,.2f}"},
        lambda row: row | {"a": None, "b": float("nan"), "c": pd.NA, "d": pd.NaT, "e": " "},
        pd.Series,
    ],
)
def test_the_spelling_of_a_row_does_not_matter(change):
    assert answers_with(change) == answers_with(dict)


def test_an_id_is_one_id_as_an_integer_a_float_or_text():
    def coded(kind):
        return answers_with(lambda row: row | {"shop": kind(row["shop"][1:])}, entities=["shop"])

    assert coded(int) == coded(float) == coded(str)


def test_accents_have_one_form():
    def spelled(accent):
        return answers_with(lambda row: row | {"shop": row["shop"].replace("s1", accent)})

    mixed = answers_with(
        lambda row: row | {"shop": row["shop"].replace("s1", random.choice(["\xe9", "e\u0301"]))}
    )
    assert mixed == spelled("\xe9")


@pytest.mark.parametrize("code", [int, float, str, lambda i: uuid.UUID(int=i), lambda i: 2**70 + i])
def test_ids_become_histories_without_being_named(code):
    rng, model, misses = random.Random(0), EventRegressor("at"), []
    levels = [rng.gauss(0, 1) for _ in range(60)]
    for i in range(1200):
        row = {"at": 60 * i, "user": code(user := rng.randrange(60))}
        misses.append(model.predict_one(row) - levels[user])
        model.learn_one(row, levels[user] + rng.gauss(0, 0.3))
    assert np.std(misses[800:]) < 0.2
    assert "entity" in model.column_roles["user"]


@pytest.mark.parametrize(
    "write",
    [" ".join, "|".join, list, lambda words: "".join(chr(0x4E00 + int(w[1:])) for w in words)],
)
def test_words_are_learned(write):
    rng, model, hits = random.Random(0), EventClassifier("at"), []
    for i in range(900):
        label = rng.randrange(3)
        words = [f"w{100 + 4 * label + rng.randrange(4)}"]
        words += [f"w{rng.randrange(100)}" for _ in range(5)]
        row = {"at": 60 * i, "message": write(rng.sample(words, 6))}
        hits.append(model.predict_one(row) == label)
        model.learn_one(row, label)
    assert np.mean(hits[600:]) > 0.97
    assert model.column_roles["message"] == "text"


def test_it_says_what_it_took_each_column_for():
    colour = enum.Enum("colour", "r g b")
    model = EventClassifier("at")
    for i, (row, y, _) in enumerate(orders(300)):
        extra = {"visit": f"v{i}", "colour": colour[row["colour"]], "flag": i % 3 == 0}
        model.learn_one(row | extra | {"age": dt.timedelta(seconds=i % 9 / 2)}, y)
    assert model.column_roles == {
        "at": "time",
        "shop": "entity",
        "note": "text",
        "amount": "number",
        "colour": "category",
        "due": "date",
        "visit": "unique id",
        "flag": "number",
        "age": "number",
    }


@pytest.mark.parametrize(
    ("cells", "error", "message"),
    [
        ({"at": None}, ValueError, "time 'at' is missing"),
        ({"at": "01/02/2024"}, ValueError, "no ISO time"),
        ({"at": 1.7e12}, ValueError, "milliseconds"),
        ({"at": [1]}, TypeError, "is a list"),
        ({"amount": "n/a"}, TypeError, "'amount' has held numbers"),
        ({"amount": "12,50"}, TypeError, "'amount' is the text '12,50'"),
        ({"amount": float("inf")}, ValueError, "'amount' is inf"),
        ({"due": "soon"}, ValueError, "'due' is the text 'soon'"),
        ({"price": "1,250"}, TypeError, "'price' .* reads as a number"),
        ({"price": "1.250"}, TypeError, "'price' .* in more than one way"),
        ({"born": "31/01/1990"}, TypeError, "'born' .* reads as a number or a date"),
        ({"more": {"a": 1}}, TypeError, "'more' is a dict"),
        (dict.fromkeys(range(1000), 1), ValueError, "over 1000 columns"),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(cells, error, message):
    log = orders(60)
    model = EventClassifier("at", wait=dt.timedelta(days=5), default=False)
    run(model, log)
    before, row = state_of(model), log[-1][0] | {"at": at(100), "new": "x"} | cells
    for call in (
        lambda: model.predict_one(row, key="k"),
        lambda: model.learn_one(row, "new class"),
        lambda: model.learn_many([log[0][0], row], [True, False]),
    ):
        with pytest.raises(error, match=message):
            call()
    assert state_of(model) == before


def test_text_that_only_looks_like_a_number_is_an_id():
    model = EventClassifier("at", entities="version")
    for i, (ip, code) in enumerate([("10.0.0.1", "007"), ("192.168.100.200", "7"), ("x", "A7")]):
        model.learn_one({"at": i, "ip": ip, "code": code, "version": "1.5"}, i == 1)
    assert model._learned()["rows"] == 3


def test_numbers_among_text_stay_numbers():
    rng, model = random.Random(0), EventRegressor("at")
    for i in range(600):
        rate = round(rng.uniform(5, 25), 2)
        model.learn_one({"at": i, "rate": f"{rate}%" if i % 9 else "n/a"}, rate if i % 9 else 50)
    for text, rate in ("10.005%", 10), ("21.5 %", 21.5), ("n/a", 50):
        assert model.predict_one({"at": 600, "rate": text}) == pytest.approx(rate, abs=1.5)


def test_a_frame_that_lacks_a_usual_column_is_refused():
    log, model = orders(60), EventClassifier("at")
    run(model, log)
    frame = pd.DataFrame([row for row, _, _ in log])
    with pytest.raises(ValueError, match="no column 'shop'"):
        model.predict_many(frame.rename(columns={"shop": "Shop"}))


def test_a_named_column_that_never_comes_is_pointed_out():
    with pytest.warns(UserWarning, match="'shop_id' is named"):
        run(EventClassifier("at", entities=["shop_id"]), orders(200))


def warned(make, log, leak):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run(make("at"), [(row | leak(y, known), y, known) for row, y, known in log])
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("make", "leak"),
    [
        (EventClassifier, lambda y, known: y),
        (EventClassifier, lambda y, known: random.choice(["lost", "gone"]) if y else "kept"),
        (EventClassifier, lambda y, known: random.random() * 50 if y else None),
        (EventRegressor, lambda y, known: y),
        (EventRegressor, lambda y, known: -np.exp(y)),
    ],
)
def test_a_target_left_in_the_row_is_pointed_out_once(make, leak):
    log = orders(500, numeric=make is EventRegressor)
    (message,) = warned(make, log, lambda y, known: {"status": leak(y, known)})
    assert "'status' gives the answer away: it looks like the target" in message


def test_a_label_time_left_in_the_row_is_pointed_out_if_it_tells():
    log = orders(700)
    telling = [(row, y, known + dt.timedelta(days=2 * y)) for row, y, known in log]
    (message,) = warned(EventClassifier, telling, lambda y, known: {"closed": known})
    assert "'closed' gives the answer away: it looks like the label time" in message
    assert not warned(EventClassifier, log, lambda y, known: {"closed": known})


@pytest.mark.parametrize("make", [EventClassifier, EventRegressor])
def test_a_strong_but_honest_column_is_no_leak(make):
    rng, log = random.Random(0), orders(900, numeric=make is EventRegressor)

    def forecasts(y, known):
        return {"forecast": y + rng.gauss(0, 0.05), "hint": (y > 0.5) ^ (rng.random() < 0.03)}

    assert not warned(make, log, forecasts)
