"""Select overlapping pathways of genes that tell p53 mutants from normal cell lines."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from streamlearn.linear_model import SparseRegressor
from streamlearn.penalties import GroupLasso

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "p53.csv.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds p53.csv.gz.")
    sys.exit()

table = pd.read_csv(folder / "p53.csv.gz").sample(frac=1, random_state=0)
members = pd.read_csv(folder / "p53_pathways.csv.gz")
members = members[members["pathway"].str.contains("p53|cycle|apop|hsp", case=False)]
pathways = members.groupby("pathway")["gene"].agg(list).to_dict()

# A gene survives only if all its pathways do.
model = SparseRegressor(GroupLasso(None, pathways))
model.learn_many(np.log1p(table[members["gene"].unique()].clip(lower=0)), table["label"])
alphas = model.alpha_max * np.array([0.9, 0.6])
for alpha, weights in zip(alphas, model.path(alphas), strict=True):
    kept = [name for name, genes in pathways.items() if any(gene in weights for gene in genes)]
    print(f"alpha {alpha:.3f}: {len(weights)} genes in {len(kept)} of {len(pathways)} pathways")
    print("  ", *kept[:5])
