"""One pass of the default `MDML` against scikit-learn's batch NCA, each followed by 3-NN."""

import statistics
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import data
from benchmarks.peers._measure import show, timed
from streamlearn.metric_learning import MDML

SETS = {
    "iris": 5,
    "wine": 5,
    "balance_scale": 5,
    "wdbc": 5,
    "ionosphere": 5,
    "vehicle": 5,
    "segmentation_all": 1,
    "optdigits_train": 1,
    "letter": 1,
}  # and how many splits each gets
MOST_ROWS = 3000


def one_split(name: str, seed: int) -> list[float]:
    table = data.table(name, seed)[:MOST_ROWS]
    X, y = table.drop(columns="label").to_numpy(float), table["label"].to_numpy()
    train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=seed)
    nca, ours = make_pipeline(StandardScaler(), NeighborhoodComponentsAnalysis()), MDML()
    times = [timed(learn, train, y_train)[1] for learn in (nca.fit, ours.learn_many)]
    scores = [
        100 * KNeighborsClassifier(3).fit(embed(train), y_train).score(embed(test), y_test)
        for embed in (nca.transform, ours.transform_many)
    ]
    return scores + times


def compare(name: str) -> list[Any]:
    splits = [one_split(name, seed) for seed in range(SETS[name])]
    theirs, ours, their_time, our_time = np.mean(splits, axis=0).tolist()
    return [name, theirs, ours, 1e3 * their_time, 1e3 * our_time, their_time / our_time]


def main() -> None:
    rows = [compare(name) for name in SETS]
    means = [statistics.mean(row[column] for row in rows) for column in (1, 2)]
    rows.append(["mean", *means, "", "", statistics.geometric_mean(row[-1] for row in rows)])
    show("Against batch NCA", ["Set", "NCA, %", "Ours, %", "NCA, ms", "Ours, ms", "Ratio"], rows)
