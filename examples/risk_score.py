"""From a CSV file of numbers and text, whose labels come late, to a risk score and its reasons.

    python examples/risk_score.py [file.csv label_column risky_value]

With no arguments, it makes up a file of loans.
"""

import collections
import io
import sys

import numpy as np
import pandas as pd
from river import metrics

from streamlearn.metric_learning import AdaptiveKNNClassifier

DELAY = 100  # rows that arrive before a row's outcome is known


def made_up_loans(n: int = 4000) -> io.StringIO:
    rng = np.random.default_rng(0)
    loans = pd.DataFrame(
        {
            "income": rng.lognormal(10.5, 0.5, n).round(-2),
            "amount": rng.lognormal(9, 0.7, n).round(-2),
            "purpose": rng.choice(["car", "home", "business", "holiday"], n),
            "housing": rng.choice(["owns", "rents"], n),
            "years_employed": rng.poisson(5, n),
        }
    )
    risk = 2 * np.log(loans["amount"] / loans["income"]) + 3 - 0.3 * loans["years_employed"]
    risk += 2 * ((loans["purpose"] == "business") & (loans["housing"] == "rents"))
    loans["outcome"] = np.where(rng.logistic(size=n) < risk, "default", "repaid")
    loans.loc[rng.random(n) < 0.05, "income"] = None
    return io.StringIO(loans.to_csv(index=False))


def read_table(file: str | io.StringIO, label: str, risky: str) -> pd.DataFrame:
    missing = ["", "NA", "N/A", "NaN"]  # not "None", which is often a category
    table = pd.read_csv(file, dtype={label: str}, keep_default_na=False, na_values=missing)
    if label not in table:
        sys.exit(f"no column is called {label!r}; split at commas, line 1 gives {list(table)}")
    if risky not in (labels := set(table[label].dropna())):
        sys.exit(f"no row has the label {risky!r}; the labels include {sorted(labels)[:5]}")
    for column in table.columns.drop(label):  # one odd cell makes pandas read all as text
        cells = table[column].dropna()
        odd = cells[pd.to_numeric(cells, errors="coerce").isna()]
        if 0 < len(odd) < len(cells):
            sys.exit(f"row {odd.index[0]} has {odd.iloc[0]!r} among the numbers of {column!r}")
    return table.dropna(subset=label)


def main() -> None:
    if len(sys.argv) not in (1, 4):
        sys.exit(__doc__)
    file, label, risky = sys.argv[1:] or (made_up_loans(), "outcome", "default")
    table = read_table(file, label, risky)
    rows, outcomes = table.drop(columns=label).to_dict("records"), table[label].tolist()

    model = AdaptiveKNNClassifier(label_delay=DELAY)
    waiting: collections.deque[int] = collections.deque()
    loss, base_loss, n_risky, scores = metrics.LogLoss(), metrics.LogLoss(), 0, []
    for number, x in enumerate(rows):
        scores.append(model.predict_proba_one(x).get(risky, 0.0))
        waiting.append(number)
        if number > 2 * DELAY:
            loss.update(outcomes[number] == risky, scores[-1])
            base_loss.update(outcomes[number] == risky, n_risky / (number - DELAY))
        if len(waiting) > DELAY:
            known = waiting.popleft()
            model.learn_one(rows[known], outcomes[known], key=f"row {known}")
            n_risky += outcomes[known] == risky
    print(f"Log loss {loss.get():.3f}, where the base rate has {base_loss.get():.3f}")

    riskiest = max(waiting, key=scores.__getitem__)
    print(f"\nThe riskiest row that still waits for its outcome is {riskiest}:\n{rows[riskiest]}\n")
    print(model.debug_one(rows[riskiest]))


if __name__ == "__main__":
    main()
