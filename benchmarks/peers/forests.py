"""The adaptive neighbours against MOA's ensembles, river's forests and LightGBM.

It needs Java, and MOA_PYTHON to name a Python that has `capymoa`, as `make peers` arranges.
"""

import itertools
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from river import forest

from benchmarks import data
from benchmarks.peers._measure import show
from benchmarks.peers.rows import CLASSES
from streamlearn.metric_learning import AdaptiveKNNClassifier

TABLES = CLASSES[10:]  # the shuffled ones
MOA = {"ARF": "meta.AdaptiveRandomForest -s 100", "SRP": "meta.StreamingRandomPatches -s 30"}
LEAST_PROBABILITY = 1e-6
Shares = dict[Any, float]


class Score(NamedTuple):
    accuracy: float
    log_loss: float
    second_half: float
    microseconds: float


def text_columns(X: pd.DataFrame) -> list[str]:
    return [column for column in X if not pd.api.types.is_numeric_dtype(X[column])]


def scored(answers: list[Shares], y: pd.Series, seconds: float) -> Score:
    pairs = list(zip(answers, y.tolist(), strict=True))
    hits = 100 * np.array([max(p, key=p.get, default=None) == label for p, label in pairs])
    loss = -np.log([max(p.get(label, 0), LEAST_PROBABILITY) for p, label in pairs]).mean()
    return Score(hits.mean(), loss, hits[len(y) // 2 :].mean(), 1e6 * seconds / len(y))


def streamed(model: Any, X: pd.DataFrame, y: pd.Series) -> Score:
    rows = [{k: v for k, v in x.items() if v == v} for x in X.to_dict("records")]
    if isinstance(model, AdaptiveKNNClassifier):  # to which an absent number is zero
        rows = X.to_dict("records")
    answers, start = [], time.perf_counter()
    for x, label in zip(rows, y.tolist(), strict=True):
        answers.append(model.predict_proba_one(x))
        model.learn_one(x, label)
    return scored(answers, y, time.perf_counter() - start)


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
        votes, seconds = json.loads(java.stdout.readline())
    shares = [np.nan_to_num(vote) / (np.nansum(vote) or 1) for vote in votes]
    return scored([dict(zip(classes, row, strict=False)) for row in shares], y, seconds)


def refitted_lightgbm(X: pd.DataFrame, y: pd.Series) -> float:
    """Accuracy on the second half, with a fit to all earlier rows before each fifth of it."""
    X = X.astype(dict.fromkeys(text_columns(X), "category")).set_axis(range(X.shape[1]), axis=1)
    hits = []
    for start, stop in itertools.pairwise(np.linspace(len(X) // 2, len(X), 6).astype(int)):
        model = lightgbm.LGBMClassifier(reg_lambda=1, n_jobs=1, verbose=-1)
        hits += list(model.fit(X[:start], y[:start]).predict(X[start:stop]) == y[start:stop])
    return 100 * float(np.mean(hits))


def compare(java: Any, name: str) -> dict[str, Any]:
    X, y = data.stream(name)
    nominal = text_columns(X) or None
    return {
        "ours": streamed(AdaptiveKNNClassifier(nominal_attributes=nominal), X, y),
        **{peer: in_moa(java, command, X, y) for peer, command in MOA.items()},
        "river": streamed(forest.ARFClassifier(nominal_attributes=nominal, seed=0), X, y),
        "last label": 100 * float((y == y.shift()).mean()),
        "LightGBM": refitted_lightgbm(X, y) if name in TABLES else None,
    }


def with_mean(rows: list[list[Any]], mean: Callable[..., float] = np.mean) -> Iterator[list[Any]]:
    yield from rows
    yield ["mean", *(float(mean(column)) for column in list(zip(*rows, strict=True))[1:])]


def main() -> None:
    warnings.filterwarnings("ignore", "feature .* (again and again|earlier)")
    command = [os.environ["MOA_PYTHON"], "-P", Path(__file__).with_name("_moa.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as java:
        in_moa(java, MOA["ARF"], *data.stream("titanic"))  # to warm it up
        results = {name: compare(java, name) for name in CLASSES}
    models, header = ["ours", *MOA, "river"], ["Set", "Ours", "MOA ARF", "MOA SRP", "river ARF"]

    rows = [
        [name, *(found[model].accuracy for model in models), found["last label"]]
        for name, found in results.items()
    ]
    show("Accuracy, %", [*header, "Last label"], with_mean(rows))
    for title, field in ("Log loss", "log_loss"), ("Microseconds a row", "microseconds"):
        rows = [[name, *(getattr(r[m], field) for m in models)] for name, r in results.items()]
        show(title, header, with_mean(rows))
    ratios = [
        [r[model].microseconds / r["ours"].microseconds for r in results.values()]
        for model in models[1:]
    ]
    rows = [
        ["geometric mean", *map(statistics.geometric_mean, ratios)],
        ["least", *map(min, ratios)],
    ]
    show("Their time over ours", ["Of the sets", *header[2:]], rows)
    rows = [[name, results[name]["ours"].second_half, results[name]["LightGBM"]] for name in TABLES]
    show("Second half of the tables, %", ["Set", "Ours", "LightGBM"], with_mean(rows))
