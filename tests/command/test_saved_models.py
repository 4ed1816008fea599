"""`learn` and `predict`, and what becomes of a saved model when a run is cut short."""

import csv
import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streamlearn
from streamlearn.events import EventClassifier, EventRegressor, replay
from streamlearn.linear_model import SparseRegressor
from streamlearn.metric_learning import KNNClassifier
from tests.command.tables import REPLAY, log, saved
from tests.test_examples import ENVIRONMENT

posix = pytest.mark.skipif(os.name != "posix", reason="it needs signals")


def answers(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out))


def test_learn_goes_on_as_python_does_and_predict_keeps_the_files_order(command):
    table, model = log(200, numeric=True), EventRegressor("at", confidence_level=0.8)
    saved(table[:150]), saved(table[150:].assign(extra=1), "more.csv")
    command(f"{REPLAY} --save model --confidence 0.8")
    replay(model, table[:150], "y", "known", progress=False)
    expected = replay(model, table[150:], "y", "known", progress=False)
    result = command("learn model more.csv --json").json
    assert (result["rows"], result["loss"]) == (50, expected.loss)
    assert result["notes"] == ["columns that the model lacks are left out: 'extra'."]

    before, new = Path("model").read_bytes(), saved(table[::-9].reset_index(drop=True))
    rows = saved(new.drop(columns=["y", "known"]), "bare.csv")
    got = answers(command("predict model log.csv"))
    assert got.equals(answers(command("predict model bare.csv")))
    assert got["prediction"].tolist() == model.predict_many(rows).tolist()
    assert got[["lower", "upper"]].equals(model.predict_many(rows, with_interval=True))
    assert "count twice" in command("learn model log.csv --save other").err
    assert Path("model").read_bytes() == before


def test_the_model_remembers_how_its_columns_are_written(command):
    table = log(700)[::5].assign(zip=["007", "7"] * 70, y=["a", "b"] * 70)
    table.to_csv("log.csv", index=False, date_format="%d/%m/%Y %H:%M")
    command(f"{REPLAY} --save model")
    row = table[:1].assign(zip="7", at=pd.Timestamp("2024-02-01"), due=pd.Timestamp("2024-02-03"))
    pd.concat([row, row.assign(at=pd.NaT)]).to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    ran = command("predict model new.csv")
    expected = streamlearn.load("model").predict_proba_many(row)
    assert answers(ran).iloc[0].tolist() == ["b", *expected.iloc[0][["a", "b"]]]
    assert ran.out.endswith("\n,,\n") and "'at' is blank in 1 row" in ran.err
    saved(row.rename(columns={"amount": "amounts"}))
    assert "input 'amount' is no column (did you" in command("predict model log.csv").refusal
    saved(row.assign(amount="much"))
    assert "row 1 has 'much'" in command("predict model log.csv").refusal


def test_an_event_model_from_python(command):
    table, model = (
        saved(
            log().assign(y=lambda t: t["y"].map({True: "1", False: "0"}), gift=[True, False] * 75)
        ),
        EventClassifier("at"),
    )
    replay(model, table[:100], "y", "known", progress=False)
    streamlearn.save(model, "model")
    expected = model.predict_proba_many(table.drop(columns=["y", "known"]))
    assert answers(command("predict model log.csv"))["p_1"].tolist() == expected["1"].tolist()
    assert "give its --target" in command("learn model log.csv").refusal
    saved(table[100:])
    result = command("learn model log.csv --target y --label-time known --json").json
    assert result["loss"] == replay(model, table[100:], "y", "known", progress=False).loss
    assert command("learn model log.csv --json").json["label_time"] == "known"


@pytest.mark.parametrize("learner", [KNNClassifier, SparseRegressor])
def test_another_learner_from_python(command, learner):
    table, model = (
        saved(log(60, learner is SparseRegressor)[["shop", "amount", "y"]]),
        learner(nominal_attributes=["shop"]),
    )
    table = saved(table.assign(shop=table["shop"].str[1:], day="01/02/2024"))
    X, y = table[["shop", "amount"]], table["y"]
    model.learn_many(X, y)
    streamlearn.save(model, "model")
    got = answers(command("predict model log.csv --target y"))["prediction"]
    np.testing.assert_allclose(got.astype(float), model.predict_many(X).astype(float))
    saved(table.drop(columns="amount"), "short.csv")
    assert "'amount'" in command("predict model short.csv").refusal
    assert command("learn model log.csv --target y --report page.html").status == 0
    model.learn_many(X, y)
    got = streamlearn.load("model").predict_many(X)
    np.testing.assert_allclose(got.astype(float), model.predict_many(X).astype(float))


def test_predict_has_a_line_for_each_row_however_blank(command):
    saved(log(30)[["shop", "amount", "y"]])
    command("replay log.csv --target y --save model")
    Path("new.csv").write_text('shop,amount\ns1,2\n,\n\n  \n"",""\ns2,3\n')
    assert answers(command("predict model new.csv --keep amount"))["amount"].isna().tolist() == [
        0,
        1,
        1,
        0,
    ]
    Path("new.csv").write_text("shop,amount\n")
    assert command("predict model new.csv").out == "prediction,p_False,p_True\n"
    assert "has no rows" in command("learn model new.csv").refusal


def test_no_cell_of_the_csv_is_a_formula(command):
    texts = ["=1+1", "@SUM(A1)", "-2+3", "+x", "-5", 'a,"b"\nc']
    saved(pd.DataFrame({"at": range(60), "=x": texts * 10, "y": texts * 10}))
    command("replay log.csv --target y --time at --save model")
    header, *lines = csv.reader(io.StringIO(command("predict model log.csv --keep =x").out))
    assert header[:3] == ["'=x", "prediction", "p_+x"] and len(lines) == 60
    inert = ["'=1+1", "'@SUM(A1)", "'-2+3", "'+x", "-5", texts[-1]]
    assert [line[:2] for line in lines[:6]] == [[text, text] for text in inert]


def test_a_full_disk_loses_no_model(command, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    saved(log(20))
    command(f"{REPLAY} --save model")
    before = Path("model").read_bytes()
    saved(log(40)[20:])
    monkeypatch.setattr(os, "fsync", fail)
    assert "model was left as it was: No space" in command("learn model log.csv").refusal
    assert Path("model").read_bytes() == before and sorted(os.listdir()) == ["log.csv", "model"]


def start(tmp_path, *arguments):
    """As after a plain install, where none of these packages need be."""
    absent = dict.fromkeys(["pandas", "pyarrow", "polars", "matplotlib", "pytz"])
    script = f"import runpy, sys; sys.modules.update({absent}); "
    script += "runpy.run_module('streamlearn', run_name='__main__')"
    (tmp_path / "scratch").mkdir()
    return subprocess.Popen(
        [sys.executable, "-c", script, *arguments],
        env=ENVIRONMENT | {"TMPDIR": str(tmp_path / "scratch")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@posix
def test_ctrl_c_loses_no_model_and_leaves_no_scratch(command, tmp_path):
    saved(log(20))
    command(f"{REPLAY} --save model")
    before = Path("model").read_bytes()
    saved(pd.concat([log(100)[20:]] * 300))
    with start(tmp_path, "learn", "model", "log.csv", "--quiet") as process:
        assert process.stdout.readline().startswith("Task")
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().endswith("streamlearn: stopped\n")
    assert process.returncode == 130
    assert Path("model").read_bytes() == before and not os.listdir("scratch")


@posix
def test_a_closed_pipe_is_no_error(command, tmp_path):
    table = saved(log(20))
    command(f"{REPLAY} --save model")
    saved(pd.concat([table] * 500))
    with start(tmp_path, "predict", "model", "log.csv") as process:
        assert process.stdout.readline() == "prediction,p_False,p_True\n"
        process.stdout.close()
        assert process.stderr.read() == ""
    assert process.returncode == 141


def test_a_model_that_a_release_saved_reads_its_columns_as_it_did(command):
    """The fixture is of `REPLAY` on `log(150)`, with the answers that it gave for later rows."""
    stored = Path(__file__).parents[1] / "persist/fixtures/command/format3"
    Path("model").write_bytes((stored / "log.streamlearn").read_bytes())
    saved(log(160)[150:])
    expected = pd.read_csv(stored / "answers.csv")
    pd.testing.assert_frame_equal(answers(command("predict model log.csv")), expected)
    assert command("learn model log.csv --json").json["rows"] == 10
