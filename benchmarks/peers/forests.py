"""MOA's ensembles, river's forest and LightGBM, on the sets of `adaptive`.

It needs Java, and MOA_PYTHON to name a Python that has `capymoa`, as `make peers` arranges.
"""

import itertools
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.peers._measure import show
from benchmarks.peers.adaptive import (
    TABLES,
    Score,
    river_forest,
    scored,
    streamed,
    text_columns,
    with_mean,
    without_missing_cells,
)
from benchmarks.peers.rows import CLASSES

MOA = {"ARF": "meta.AdaptiveRandomForest -s 100", "SRP": "meta.StreamingRandomPatches -s 30"}


def write_arff(X: pd.DataFrame, codes: Any, path: Path) -> None:
    table, lines = X.copy().assign(label=codes), ["@relation rows"]
    for j, column in enumerate(table):
        kind = "numeric"
        if column == "label" or column in text_columns(X):
            table[column] = table[column].astype("category").cat.codes.replace(-1, None)
            kind = "{" + ",".join(map(str, range(table[column].nunique()))) + "}"
        lines.append(f"@attribute x{j} {kind}")
    path.write_text(
        "\n".join([*lines, "@data", table.to_csv(header=False, index=False, na_rep="?")])
    )


def in_moa(java: Any, command: str, X: pd.DataFrame, y: pd.Series) -> Score:
    codes, classes = pd.factorize(y)
    with tempfile.TemporaryDirectory() as folder:
        write_arff(X, codes, path := Path(folder, "rows.arff"))
        print(json.dumps([command, str(path)]), file=java.stdin, flush=True)
        votes = json.loads(java.stdout.readline())
    shares = [np.nan_to_num(vote) / (np.nansum(vote) or 1) for vote in votes]
    return scored([dict(zip(classes, row, strict=False)) for row in shares], y)


def refitted_lightgbm(X: pd.DataFrame, y: pd.Series) -> float:
    """Accuracy on the second half, with a fit to all earlier rows before each fifth of it."""
    X = X.astype(dict.fromkeys(text_columns(X), "category")).set_axis(range(X.shape[1]), axis=1)
    hits = []
    for start, stop in itertools.pairwise(np.linspace(len(X) // 2, len(X), 6).astype(int)):
        model = lightgbm.LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1)
        hits += list(model.fit(X[:start], y[:start]).predict(X[start:stop]) == y[start:stop])
    return 100 * float(np.mean(hits))


def compare(java: Any, name: str) -> dict[str, Score]:
    X, y = data.stream(name)
    return {
        **{f"MOA {peer}": in_moa(java, command, X, y) for peer, command in MOA.items()},
        "river ARF": streamed(river_forest(X), without_missing_cells(X), y),
    }


def main() -> None:
    command = [os.environ["MOA_PYTHON"], "-P", Path(__file__).with_name("_moa.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as java:
        results = {name: compare(java, name) for name in CLASSES}
    for title, field in ("Accuracy, %", "accuracy"), ("Log loss", "log_loss"):
        rows = [[name, *(getattr(s, field) for s in by.values())] for name, by in results.items()]
        show(title, ["Set", *results[CLASSES[0]]], with_mean(rows))
    rows = [[name, refitted_lightgbm(*data.stream(name))] for name in TABLES]
    show("Second half of the tables, %", ["Set", "LightGBM"], with_mean(rows))
