"""Learn to parse English from Universal Dependencies, testing on each sentence before training."""

import gzip
import os
import sys
from pathlib import Path

from river import evaluate

from streamlearn.structured import DependencyParser, TokenAccuracy

path = Path(os.environ.get("STREAMLEARN_DATA", "")) / "ud_english_ewt_train.conllu.gz"
if not path.exists():
    print(f"Set STREAMLEARN_DATA to a folder that holds {path.name}.")
    sys.exit()

stream = []
for block in gzip.decompress(path.read_bytes()).decode().split("\n\n")[:1000]:
    rows = [line.split("\t") for line in block.split("\n")]
    rows = [row for row in rows if row[0].isdigit()]
    stream.append(([(row[1], row[3]) for row in rows], [int(row[6]) for row in rows]))

parser = DependencyParser(order=2)
evaluate.progressive_val_score(stream, parser, TokenAccuracy(), print_every=250)

words = ["The", "old", "ferry", "carries", "cars", "across", "the", "river"]
tags = ["DET", "ADJ", "NOUN", "VERB", "NOUN", "ADP", "DET", "NOUN"]
for word, head in zip(words, parser.predict_one(list(zip(words, tags, strict=True))), strict=True):
    print(f"{word:>8} <- {words[head - 1] if head else 'root'}")
