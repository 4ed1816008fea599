"""A robot arm's first torque, as a sum of curves and as a straight line."""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from streamlearn import plot
from streamlearn.linear_model import AdditiveRegressor, SparseRegressor

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "sarcos_test.csv.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds sarcos_test.csv.gz.")
    sys.exit()

table = pd.read_csv(folder / "sarcos_test.csv.gz").sample(frac=1, random_state=0)
X, y = table.filter(regex="^x_"), table.filter(regex="^y_").iloc[:, 0]
for model in (SparseRegressor(), AdditiveRegressor()):
    model.learn_many(X[:3500], y[:3500])
    print(f"{model}: held-out error {(model.predict_many(X[3500:]) - y[3500:]).std():.2f}")
plot.curves(model)[0].figure.savefig(picture := Path(tempfile.mkdtemp()) / "curves.png")
print("The curves are in", picture)
