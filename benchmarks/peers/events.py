"""The event models beside LightGBM, Vowpal Wabbit and the adaptive neighbours, under real delays.

The peers get the hour, weekday and day of each row, and each other date's distance from it.
"""

import re
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import vowpalwabbit
from scipy import stats
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.event_logs import Log, answers_of, logs, seconds
from benchmarks.peers._measure import show, timed
from streamlearn import metric_learning

N_REFITS, N_WORDS = 20, 1000


def by_hand(log: Log) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The numbers and the categories that a user would make of the log, without its text."""
    days = log.asked_at / 86_400
    numbers = {"hour": days % 1 * 24, "weekday": (days // 1 + 3) % 7, "day": days - days[0]}
    categories = {}
    for name, column in log.rows.drop(columns=[log.time, *log.text]).items():
        if name in log.entities:
            categories[name] = "id " + column.astype(str)
        elif pd.api.types.is_numeric_dtype(column):
            numbers[name] = column.astype(float)
        elif re.match(r"\d{4}-\d\d-\d\d", column.dropna().iloc[0]):
            numbers[name] = seconds(column) / 86_400 - days
        else:
            categories[name] = "is " + column
    return pd.DataFrame(numbers), pd.DataFrame(categories).fillna("none")


def texts(log: Log) -> pd.Series:
    return log.rows[log.text].fillna("").agg(" ".join, axis=1)


def event_model(log: Log, named: bool = False) -> Callable[[], Any]:
    from streamlearn import events  # so that an older release can run the peers

    options: dict[str, Any] = {"entities": log.entities, "text": log.text} if named else {}
    kind = events.EventClassifier if log.classifies else events.EventRegressor
    rows = log.rows.to_dict("records")
    return lambda: answers_of(kind(log.time, **options), log, rows)


def neighbours(log: Log) -> Callable[[], Any]:
    rows, y = pd.concat(by_hand(log), axis=1).to_dict("records"), log.y.tolist()
    m = metric_learning
    model: Any = m.AdaptiveKNNClassifier() if log.classifies else m.AdaptiveKNNRegressor()

    def run() -> list[float]:
        answers = []
        for is_label, i in log.steps():
            if is_label:
                model.learn_one(rows[i], y[i])
            elif log.classifies:
                answers.append(model.predict_proba_one(rows[i]).get(1, 0.0))
            else:
                answers.append(model.predict_one(rows[i]))
        return answers

    return run


def boosted(log: Log) -> Callable[[], Any]:
    """Refitted on all labels known, and stopped early on the latest fifth of them."""
    numbers, categories = by_hand(log)
    X = pd.concat([numbers, categories.astype("category")], axis=1)
    if log.text:
        counts = CountVectorizer(max_features=N_WORDS, binary=True).fit_transform(texts(log))
        X = pd.concat([X, pd.DataFrame(counts.toarray().astype("i1")).add_prefix("w")], axis=1)
    kind = lightgbm.LGBMClassifier if log.classifies else lightgbm.LGBMRegressor

    def run() -> np.ndarray:
        answers = np.zeros(len(X))
        for part in np.array_split(np.arange(len(X) // 5, len(X)), N_REFITS):
            known = np.flatnonzero(log.known_at < log.asked_at[part[0]])
            train, held = np.split(known, [4 * len(known) // 5])
            model = kind(num_leaves=15, n_estimators=300, learning_rate=0.05, verbose=-1, n_jobs=1)
            stop = [lightgbm.early_stopping(20, verbose=False)]
            model.fit(
                X.iloc[train], log.y[train], eval_X=X.iloc[held], eval_y=log.y[held], callbacks=stop
            )
            model.set_params(n_estimators=max(model.best_iteration_, 1)).fit(
                X.iloc[known], log.y[known]
            )
            asked = X.iloc[part]
            answers[part] = (
                model.predict_proba(asked)[:, 1] if log.classifies else model.predict(asked)
            )
        return answers

    return run


def wabbit(log: Log) -> Callable[[], Any]:
    """Its default linear learner. Numbers are scaled by the whole table, which favours it."""
    numbers, categories = by_hand(log)
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    codes = categories.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    words = texts(log).str.lower().str.findall(r"\w+") if log.text else [[]] * len(scaled)
    lines = [
        "|n " + " ".join(f"n{j}:{value:.4f}" for j, value in enumerate(row))
        + " |c " + " ".join(f"c{j}={code}" for j, code in enumerate(coded))
        + " |w " + " ".join(text)
        for row, coded, text in zip(scaled, codes, words, strict=True)
    ]  # fmt: skip
    labels = 2 * log.y - 1 if log.classifies else log.y
    options = " --loss_function logistic --link logistic" * log.classifies

    def run() -> list[float]:
        model, answers = vowpalwabbit.Workspace(f"--quiet{options}"), []
        for is_label, i in log.steps():
            if is_label:
                model.learn(f"{labels[i]} {lines[i]}")
            else:
                answers.append(model.predict(lines[i]))
        return answers

    return run


def coverage(log: Log) -> float:
    from streamlearn import events

    table = log.rows.assign(y=log.y, known=log.known_at)
    model = events.EventRegressor(log.time, confidence_level=0.9)
    answers = events.replay(model, table, "y", "known", progress=False).answers
    return 100 * table.y.between(answers.lower, answers.upper)[len(table) // 5 :].mean()


MODELS: dict[str, Callable[[Log], Callable[[], Any]]] = {
    "Event model": event_model,
    "With ids and text named": lambda log: event_model(log, named=True),
    "Adaptive neighbours": neighbours,
    "Vowpal Wabbit": wabbit,
    "LightGBM": boosted,
}


def main(models: dict[str, Any] = MODELS) -> None:
    tables = list(logs())
    names = [log.name for log in tables]
    scores, times = (pd.DataFrame(np.nan, names, list(models)) for _ in range(2))
    for log in tables:
        for name, prepare in models.items():
            answers, spent = timed(prepare(log))
            scores.loc[log.name, name] = log.score(answers)
            times.loc[log.name, name] = 1e6 * spent / len(log.y)
    for title, table in ("Loss over the best constant's", scores), ("Microseconds a row", times):
        table.loc["Geometric mean"] = stats.gmean(table.loc[names])
        table.loc["Without hotel_cancel"] = stats.gmean(table.loc[names].drop("hotel_cancel"))
        show(title, ["Table", *models], table.itertuples())
    if "Event model" in models:
        held = [(log.name, coverage(log)) for log in tables if not log.classifies]
        show("90% intervals", ["Table", "Held, %"], held)
