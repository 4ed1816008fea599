"""Sort queries into 150 intents with 73 bits, from a taxonomy of ten domains."""

import gzip
import json
import os
import random
import sys
from pathlib import Path

from river import feature_extraction, metrics

from streamlearn.linear_model import OutputCodeClassifier

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
if not (folder / "clinc150_train.jsonl.gz").exists():
    print("Set STREAMLEARN_DATA to the folder that holds clinc150_train.jsonl.gz.")
    sys.exit()

with gzip.open(folder / "clinc150_train.jsonl.gz", "rt", encoding="utf-8") as lines:
    queries = list(map(json.loads, lines))
random.Random(0).shuffle(queries)

taxonomy = {query["label"]: [query["domain"], query["label"]] for query in queries}
bag, score = feature_extraction.BagOfWords(), metrics.Accuracy()
model = OutputCodeClassifier(taxonomy=taxonomy, seed=0)
for query in queries:
    x = bag.transform_one(query["text"])
    score.update(query["label"], model.predict_one(x))
    model.learn_one(x, query["label"])

print(score, "while learning")
print(model.predict_top(bag.transform_one("will it rain in paris tomorrow"), 3))
