"""The command beside the same replay in Python, each as a process of its own, start-up and all."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import duckdb

from benchmarks.peers._measure import show

TABLES = ("cab_cancel", "hotel_cancel", "flight_delay", "shipment_late")
LENGTHS = (100_000, 1_000_000)
IN_PYTHON = """
import json, sys
import pandas as pd
from streamlearn import events
path, task, target, time, label_time = sys.argv[1:]
model = (events.EventClassifier if task == "classification" else events.EventRegressor)(time)
result = events.replay(model, pd.read_csv(path), target, label_time or None, progress=False)
print(json.dumps({"loss": result.loss}))
"""
FORMATS = {
    "log.csv": "",
    "log.tsv": "(delimiter '\t')",
    "log.csv.gz": "(delimiter ';', timestampformat '%d.%m.%Y %H:%M')",
    "log.parquet": "",
    "log.jsonl": "",
}
# 1,000 shops, in no order of time, with labels an hour late.
LONG_LOG = """
    SELECT sold, 's' || hash(i, 1) % 1000 AS shop, hash(i, 2) % 9973 / 100 AS amount,
        'w' || hash(i, 3) % 10 AS kind,
        (hash(hash(i, 1) % 1000) % 100 + amount > hash(i, 5) % 200)::INT AS late,
        sold + INTERVAL 1 HOUR AS known
    FROM (SELECT i, TIMESTAMP '2024-01-01' + to_minutes(i) AS sold FROM range({}) AS t(i))
    ORDER BY hash(i)
"""


def run(*arguments: Any) -> tuple[float, float, float]:
    """The loss that a Python process prints, its processor seconds, and its peak megabytes."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        loss = json.load(process.stdout)["loss"]
        usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return loss, usage.ru_utime + usage.ru_stime, megabytes


def replay(path: Path, target: str, time: str, label_time: str) -> tuple[float, float, float]:
    columns = ["--target", target, "--time", time, "--label-time", label_time]
    return run("-m", "streamlearn", "replay", path, *columns, "--json", "--quiet")


def beside_python(folder: Path, about: dict[str, str]) -> list[Any]:
    path = folder / f"{about['name']}.csv.gz"
    columns = about["target"], about["time"], about["label_time"]
    ours, theirs = replay(path, *columns), run("-c", IN_PYTHON, path, about["task"], *columns)
    losses = (f"{loss:.10g}" for loss in (ours[0], theirs[0]))
    return [about["name"], *losses, ours[1], theirs[1], ours[1] / theirs[1]]


def saved_as(source: Path, path: Path) -> list[str]:
    duckdb.execute(f"COPY (FROM '{source}') TO '{path}' {FORMATS[path.name]}")
    return [path.name, repr(replay(path, "Car_Cancellation", "booking_created", "outcome_time")[0])]


def of_length(n_rows: int, path: Path) -> list[Any]:
    # In another process, since a child's peak starts from its parent's size.
    query = f"SET enable_progress_bar = false; COPY ({LONG_LOG.format(n_rows)}) TO '{path}'"
    subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.execute({query!r})"], check=True)
    _, seconds, megabytes = replay(path, "late", "sold", "known")
    return [f"{n_rows:,}", megabytes, 1e6 * seconds / n_rows]


def main() -> None:
    folder = Path(os.environ["STREAMLEARN_DATA"], "events")
    with open(folder / "index.csv", encoding="utf-8") as file:
        tables = [about for about in csv.DictReader(file) if about["name"] in TABLES]
    header = ["Table", "Command's loss", "Python's loss", "Command, s", "Python, s", "Ratio"]
    show("Beside Python", header, (beside_python(folder, about) for about in tables))
    with tempfile.TemporaryDirectory() as scratch:
        rows = (of_length(n, Path(scratch, "long.csv")) for n in LENGTHS)
        show("A file ten times as long", ["Rows", "Peak MB", "µs a row"], rows)
        ways = (saved_as(folder / "cab_cancel.csv.gz", Path(scratch, name)) for name in FORMATS)
        show("One table saved in five ways", ["File", "Loss"], ways)
