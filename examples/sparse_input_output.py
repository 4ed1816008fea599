"""Which joints of a robot arm drive which torques: groups on both sides, and products."""

import itertools
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from streamlearn import plot
from streamlearn.linear_model import SparseMultiTargetRegressor
from streamlearn.penalties import L1, GroupLasso

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "sarcos_test.csv.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds sarcos_test.csv.gz.")
    sys.exit()

table = pd.read_csv(folder / "sarcos_test.csv.gz")
X, Y = table.filter(regex="^x_"), table.filter(regex="^y_")
joints = {f"joint {j + 1}": X.columns[j::7] for j in range(7)}  # position, speed, acceleration
parts = {"shoulder": Y.columns[:3], "elbow": Y.columns[3:4], "wrist": Y.columns[4:]}
penalty = L1(0.03) + GroupLasso(0.02, joints) + GroupLasso(0.02, parts, over="outputs")
speeds = list(X.columns[7:11])

model = SparseMultiTargetRegressor(
    penalty, pairs=list(itertools.combinations(speeds, 2)), pair_alpha=0.02
)
model.learn_many(X, Y / Y.std())
print(model.solve("higt"))
plot.weights(model).figure.savefig(picture := Path(tempfile.mkdtemp()) / "weights.png")
plot.path(model).figure.savefig(picture.with_name("path.png"))
print("Pictures are in", picture.parent)
