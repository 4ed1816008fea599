"""Small tables for the command's tests."""

import pandas as pd

from tests.events.logs import as_table, orders

REPLAY = "replay log.csv --target y --time at --label-time known"


def log(n=150, numeric=False):
    return pd.DataFrame(as_table(orders(n, numeric=numeric)))


def saved(table, path="log.csv"):
    table.to_csv(path, index=False)
    return table
