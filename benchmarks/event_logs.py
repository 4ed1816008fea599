"""The real event tables, and the rules by which they are scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data


@dataclass
class Log:
    name: str
    rows: pd.DataFrame  # without the target and its time
    y: np.ndarray  # classes are numbered
    time: str
    asked_at: np.ndarray  # in seconds
    known_at: np.ndarray
    classifies: bool
    entities: list[str]
    text: list[str]

    def steps(self) -> Iterator[tuple[bool, int]]:
        """(whether it is a label, the row): each row after the labels known strictly before it."""
        coming = np.argsort(self.known_at, kind="stable")
        ends = np.searchsorted(self.known_at[coming], self.asked_at).tolist()
        coming, start = coming.tolist(), 0
        for row, end in enumerate(ends):
            yield from ((True, labelled) for labelled in coming[start:end])
            yield False, row
            start = end

    def score(self, answers: Any) -> float:
        """The loss after the first fifth, over the best constant's. Classes come as P(class 1)."""
        first = len(self.y) // 5
        y, answers = self.y[first:], np.asarray(answers)[first:]
        if not self.classifies:
            return float(np.sqrt(np.mean((y - answers) ** 2)) / y.std())

        def loss(p: Any) -> float:
            return -np.log(np.where(y, p, 1 - p).clip(1e-4)).mean()

        return float(loss(answers) / loss(y.mean()))


def seconds(column: pd.Series) -> np.ndarray:
    return (
        (pd.to_datetime(column, format="ISO8601") - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    )


def logs() -> Iterator[Log]:
    for entry in pd.read_csv(data.path("events/index.csv")).fillna("").itertuples():
        path = data.path(f"events/{entry.name}.csv.gz")
        rows = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y, classifies = rows.pop(entry.target), entry.task == "classification"
        y = pd.factorize(y, sort=True)[0] if classifies else y.to_numpy(float)
        asked_at = seconds(rows[entry.time])
        yield Log(
            entry.name,
            rows,
            np.log1p(y) if entry.log1p else y,
            entry.time,
            asked_at,
            seconds(rows.pop(entry.label_time)) if entry.label_time else asked_at,
            classifies,
            entry.entities.split(),
            entry.text.split(),
        )


def answers_of(model: Any, log: Log, rows: list[dict[str, Any]]) -> list[float]:
    """An event model's answers, by key."""
    answers, y = [], log.y.tolist()
    for is_label, i in log.steps():
        if is_label:
            model.learn_key(i, y[i])
        elif log.classifies:
            answers.append(model.predict_proba_one(rows[i], key=i).get(1, 0.0))
        else:
            answers.append(model.predict_one(rows[i], key=i))
    return answers
