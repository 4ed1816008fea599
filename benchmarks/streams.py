"""The streams on which nearest-neighbour models are compared."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from river import datasets

from benchmarks import data

Samples = list[tuple[dict[Any, float], Any]]
LONGEST = 5000


def samples(frame: pd.DataFrame, target: str = "label") -> Samples:
    rows = frame.drop(columns=target).astype(float).to_dict("records")
    return list(zip(rows, frame[target].tolist(), strict=True))


def with_noise(stream: Samples, n_columns: int = 30) -> Samples:
    names = [f"noise{j}" for j in range(n_columns)]
    noise = np.random.default_rng(0).normal(size=(len(stream), n_columns)).tolist()
    return [
        (x | dict(zip(names, row, strict=True)), y)
        for (x, y), row in zip(stream, noise, strict=True)
    ]


def _shuffled(name: str) -> Callable[[], Samples]:
    return lambda: samples(data.table(name, seed=0)[:LONGEST])


STREAMS: dict[str, Callable[[], Samples]] = {
    "segment": lambda: list(datasets.ImageSegments()),
    "segment + 30 noise": lambda: with_noise(list(datasets.ImageSegments())),
    "phishing": lambda: list(datasets.Phishing()),
    "bananas": lambda: list(datasets.Bananas().take(LONGEST)),
    "wdbc": _shuffled("wdbc"),
    "OptDigits": _shuffled("optdigits_train"),
    "waveform": lambda: list(datasets.synth.Waveform(seed=0, has_noise=True).take(LONGEST)),
    "hyperplane": lambda: list(datasets.synth.Hyperplane(seed=0).take(LONGEST)),
    "letter": _shuffled("letter"),
    "Elec2": lambda: samples(data.table("elec2")[:LONGEST].drop(columns="date")),
    "ionosphere": _shuffled("ionosphere"),
    "balance": _shuffled("balance_scale"),
    "vehicle": _shuffled("vehicle"),
}


def regression_streams() -> Iterator[tuple[str, Samples]]:
    """Real data with one target."""
    sources = {"TrumpApproval": list(datasets.TrumpApproval())}
    for name, file, column in ("SARCOS", "sarcos_test", 0), ("yeast cycle", "yeast_cell_cycle", 2):
        table = data.table(file, seed=0)
        target = table.filter(regex="^y_").columns[column]
        sources[name] = samples(table.filter(regex=f"^x_|^{target}$"), target)
    sources["ChickWeights"] = list(datasets.ChickWeights())
    yield from sources.items()
