import datetime as dt
import math
import random

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn.events import EventClassifier, EventRegressor, replay
from streamlearn.metric_learning import AdaptiveKNNClassifier, AdaptiveKNNRegressor
from tests.command.tables import REPLAY, log, saved


@pytest.mark.parametrize("learner", [EventClassifier, EventRegressor])
def test_it_is_the_replay_of_python_with_ties_and_blanks_in_any_order(command, learner):
    table = log(numeric=learner is EventRegressor).sample(frac=1, random_state=0)
    table["at"], table["y"] = table["at"].dt.floor("2h"), table["y"].astype(object)
    table.loc[5, "y"], table.loc[9, "known"], table.loc[11, "amount"] = None, None, None
    saved(pd.concat([table, table[:1].assign(at=None)]))
    ran = command(f"{REPLAY} --json --save model --report page.html")
    expected = replay(model := learner("at"), table, "y", "known", progress=False)
    assert [ran.json[key] for key in ("rows", "loss", "baseline")] == [
        150,
        expected.loss,
        expected.baseline,
    ]
    assert "Note: 'at' is blank in 1 row, left out." in ran.err
    assert "'y' is blank in 1 row, asked and left open." in ran.json["notes"]
    row = table.drop(columns=["y", "known"])[:5]
    assert streamlearn.load("model").predict_many(row).equals(model.predict_many(row))


def test_one_table_saved_in_many_ways_has_one_loss(command):
    table = saved(log().assign(zip=[f"{i % 7 * 300:04}" for i in range(150)]))
    table.to_csv("german.csv.gz", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
    table.sample(frac=1, random_state=0).to_csv("shuffled.tsv", sep="\t", index=False)
    table.rename(columns=str.upper).to_json(
        "log.jsonl", orient="records", lines=True, date_format="iso"
    )
    zoned = table["at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    table.assign(at=zoned).to_parquet("log.parquet")
    files = "log.csv", "german.csv.gz --dates dmy", "shuffled.tsv", "log.jsonl", "log.parquet"
    results = [command(f"{REPLAY.replace('log.csv', file)} --json").json for file in files]
    assert len({result["loss"] for result in results}) == 1
    assert results[1]["columns"]["amount"] == "number (decimal comma)"
    assert results[1]["columns"]["zip"] == "entity"


def test_the_event_models_options_have_flags(command):
    table = log()
    saved(table.assign(y=table["y"].astype("Int64").where(table["y"])))
    flags = "--entities amount,colour --text shop --wait 12h --default 0 --seed 3 --drop due"
    ran = command(f"{REPLAY} {flags} --save model")
    model = streamlearn.load("model")
    assert (model.entities, model.text, model.seed) == (["amount", "colour"], ["shop"], 3)
    assert (model.wait, model.default) == (dt.timedelta(hours=12), 0)
    assert "due" not in model.column_roles
    assert "labels came after their rows' wait" in ran.err
    assert ran.out.startswith("Task: classification") and "running mean's" in ran.out


@pytest.mark.parametrize(
    ("cells", "flags", "classes"),
    [
        (["0", "1.0"], "", [0, 1]),
        (["-1", "1"], "", [-1, 1]),
        (["False", "TRUE"], "", [False, True]),
        (["no", "yes", "None"], "", ["no", "yes", "None"]),
        (["1", "2", "5"], "", None),
        (["1", "2", "5"], "--task classification", [1, 2, 5]),
        (["0", "1"], "--task regression", None),
    ],
)
def test_the_task_follows_the_target(command, cells, flags, classes):
    saved(pd.DataFrame({"at": range(12), "y": (cells * 6)[:12]}))
    result = command(f"replay log.csv --target y --time at --json {flags}").json
    assert repr(result["classes"]) == repr(classes and sorted(classes))
    assert result["task"] == ("classification" if classes else "regression")


@pytest.mark.parametrize(
    ("name", "last", "classes"),
    [
        ("label", 3, [3, 5, 7]),
        ("Fault_Class", 3, [3, 5, 7]),
        ("label", 3.5, None),
        ("lot", 3, None),
    ],
)
def test_whole_numbers_named_as_labels_are_classes(command, name, last, classes):
    saved(pd.DataFrame({"at": range(12), name: [7, 5, last] * 4}))
    assert command(f"replay log.csv --target {name} --time at --json").json["classes"] == classes


def test_text_that_begins_like_a_number_or_a_date_stays_text(command):
    saved(log(30).assign(size=["2.5"] + ["big"] * 29, code=["2024-01-01"] + ["x"] * 29))
    columns = command(f"{REPLAY} --json").json["columns"]
    assert {columns["size"], columns["code"]} <= {"entity", "category"}


@pytest.mark.parametrize("numeric", [False, True])
def test_without_a_time_it_is_the_neighbours_in_file_order(command, numeric):
    table = saved(log(numeric=numeric)[["shop", "amount", "y"]])
    model, misses = (AdaptiveKNNRegressor if numeric else AdaptiveKNNClassifier)(), []
    for x in table.to_dict("records"):
        y = x.pop("y")
        if numeric:
            misses.append((model.predict_one(x) - y) ** 2)
        else:
            misses.append(-math.log(max(model.predict_proba_one(x).get(y, 0), 1e-4)))
        model.learn_one(x, y)
    result = command("replay log.csv --target y --json --report page.html").json
    assert result["loss"] == pytest.approx(np.mean(misses[1:]) ** (0.5 if numeric else 1))


def test_the_neighbours_leave_ids_out_and_read_words_and_dates(command):
    table = log(300).assign(order_id=range(300), shop_id=[i % 4 for i in range(300)])
    saved(table.assign(y=table["note"].str.contains("broken")).drop(columns=["known", "due"]))
    result = command("replay log.csv --target y --json --save model").json
    assert result["columns"] == {
        "at": "date, as a count of days",
        "shop": "category",
        "note": "text",
        "amount": "number",
        "colour": "category",
        "y": "target",
        "order_id": "left out: an id that never repeats",
        "shop_id": "category",
    }
    assert result["loss"] < 0.7 * result["baseline"]
    answers = command("predict model log.csv").out.splitlines()[1:]
    assert [line.startswith("True") for line in answers] == ["broken" in n for n in table["note"]]


def test_warnings_are_plain_sentences(command):
    table, rng = log(260), random.Random(0)
    colours = [rng.choice(["Red", "red", "blue"]) for _ in range(260)]
    saved(table.assign(refund=table["y"].map({True: "paid", False: "kept"}), colour=colours))
    leak, spelling = sorted(command(f"{REPLAY} --json").err.splitlines(), reverse=True)
    assert leak.startswith("Note: column 'refund' gives the answer away") and "--drop" in leak
    assert "both 'Red' and 'red'" in spelling


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("replay log.csv", "required: --target"),
        ("fit log.csv", "invalid choice"),
        ("replay none.csv --target y", "none.csv: No such file"),
        ("replay log.csv --target amuont", "(did you mean 'amount'?): the file has 'at', 'shop'"),
        ("replay log.csv --target y --time shop", "column 'shop' is read as dates"),
        ("replay log.csv --target known", "holds dates"),
        ("replay log.csv --target shop --task regression", "column 'shop' is read as numbers"),
        ("replay log.csv --target y --label-time known", "--label-time needs --time"),
        (f"{REPLAY} --text y", "'y' is named by two options"),
        (f"{REPLAY} --wait soon", "no length of time"),
        (f"{REPLAY} --default 0", "give --wait too"),
        (f"{REPLAY} --wait 1d --default maybe", "are true or false"),
        (f"{REPLAY} --save log.csv", "would overwrite the file to read"),
        (f"{REPLAY} --save m --report m", "would overwrite the model"),
        (f"{REPLAY} --report none/page.html", "there is no folder"),
        ("predict log.csv log.csv", "not a streamlearn model"),
    ],
)
def test_a_mistake_gets_one_sentence(command, line, message):
    saved(log(20))
    ran = command(line)
    assert message in ran.refusal and not ran.out


def test_a_label_time_that_was_not_named_is_pointed_out(command):
    table = log(30)
    saved(table.assign(joined=pd.to_datetime(table["at"]) - pd.Timedelta(days=9)))
    notes = command("replay log.csv --target y --time at --drop due --json").json["notes"]
    assert len(notes) == 1 and "'known' comes after 'at'" in notes[0]
    assert command(f"{REPLAY} --json").json["notes"] == []


def test_one_row_has_no_loss(command):
    saved(log(1))
    assert command(f"{REPLAY} --json --report page.html").json["loss"] is None


def test_help_has_examples(command):
    ran = command("")
    assert ran.status == 0 and "streamlearn predict late.model" in ran.out
    assert "%d.%m.%Y" in command("replay --help").out
