"""Save a model as it learns, lose it, and go on from the last checkpoint to the same result."""

import tempfile
from pathlib import Path

from river import datasets

import streamlearn

samples = list(datasets.ImageSegments())
unbroken = streamlearn.metric_learning.KNNClassifier(seed=0)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "segments.model")
    for seen, (x, y) in enumerate(samples, 1):
        unbroken.learn_one(x, y)
        if seen % 1000 == 0:
            streamlearn.save(unbroken, path)
            checkpoint = seen
    resumed = streamlearn.load(path)
    print(f"Resuming after row {checkpoint}, from {path.stat().st_size:,} bytes")

for x, y in samples[checkpoint:]:
    resumed.learn_one(x, y)
same = all(resumed.predict_proba_one(x) == unbroken.predict_proba_one(x) for x, _ in samples)
print("Every probability is the same as without the break:", same)
