"""Markers against yeast genes, with the weights of interacting genes drawn together."""

import os
import sys
from pathlib import Path

import pandas as pd

from streamlearn.linear_model import SparseMultiTargetRegressor
from streamlearn.penalties import L1, GraphFusedLasso

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "yeast_eqtl.csv.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds yeast_eqtl.csv.gz.")
    sys.exit()

table = pd.read_csv(folder / "yeast_eqtl.csv.gz")
X, Y = table.filter(regex="^x_").iloc[:, :150], table.filter(regex="^y_")
Y = (Y - Y[:90].mean()) / Y[:90].std()
edges = pd.read_csv(folder / "yeast_eqtl_output_graph.csv.gz").to_numpy()
edges = [tuple(g if g in Y else f"y_{g}" for g in edge) for edge in edges]

for name, penalty in [("lasso", L1(0.2)), ("with graph", L1(0.15) + GraphFusedLasso(0.01, edges))]:
    model = SparseMultiTargetRegressor(penalty)
    model.learn_many(X[:90], Y[:90])
    model.solve(tol=1e-3)
    error = ((model.predict_many(X[90:]) - Y[90:]) ** 2).mean(axis=None)
    print(f"{name}: {sum(map(len, model.weights.values()))} weights, held-out error {error:.3f}")
