"""Readers for the real data sets in the folder that STREAMLEARN_DATA names."""

import gzip
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def path(name: str) -> Path:
    folder = os.environ.get("STREAMLEARN_DATA")
    if not folder or not (Path(folder) / name).exists():
        raise FileNotFoundError(f"set STREAMLEARN_DATA to the folder that holds {name}")
    return Path(folder) / name


def table(name: str, seed: int | None = None) -> pd.DataFrame:
    """A CSV file, shuffled if there is a seed."""
    frame = pd.read_csv(path(f"{name}.csv.gz"))
    if seed is not None:
        frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))]
    return frame.reset_index(drop=True)


def records(name: str, seed: int | None = None) -> list[dict[str, Any]]:
    """A JSON Lines file, shuffled if there is a seed."""
    with gzip.open(path(f"{name}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    if seed is not None:
        rows = [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]
    return rows


def stream(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """A set of the folder `streams`, in its own order: the features as saved, and the target."""
    frame = pd.read_csv(path(f"streams/{name}.csv.gz"), keep_default_na=False, na_values=[""])
    return frame.iloc[:, :-1], frame.iloc[:, -1]
