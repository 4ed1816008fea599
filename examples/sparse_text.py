"""Find the words that mark a post about space, with no tuning."""

import collections
import gzip
import json
import os
import random
import sys
from pathlib import Path

from river import feature_extraction, metrics

from streamlearn.linear_model import SparseClassifier

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "20newsgroups_train.jsonl.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds 20newsgroups_train.jsonl.gz.")
    sys.exit()

with gzip.open(folder / "20newsgroups_train.jsonl.gz", "rt", encoding="utf-8") as lines:
    posts = [post for post in map(json.loads, lines) if post["label"].startswith("sci.")]
random.Random(0).shuffle(posts)

bag, model, score = feature_extraction.BagOfWords(), SparseClassifier(), metrics.Accuracy()
for post in posts:
    x, y = bag.transform_one(post["text"]), post["label"] == "sci.space"
    score.update(y, model.predict_one(x))
    model.learn_one(x, y)

weights = model.weights[True]
print(score, f"with {len(weights)} words")
# A rare word can have a large weight and yet seldom matter.
counts = collections.Counter(word for post in posts for word in bag.transform_one(post["text"]))
print(*sorted(weights, key=lambda word: -weights[word] * counts[word] ** 0.5)[:15])
