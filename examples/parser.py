"""From CoNLL-U to labelled trees: learn a tagger and a parser, then annotate bare words.

python examples/parser.py [train.conllu.gz test.conllu.gz]

The first file is learned from. The second is tagged and parsed, and written to parsed.conllu.
"""

import gzip
import itertools
import os
import sys
from pathlib import Path

import conllu

from streamlearn.structured import CRF, DependencyParser, TokenAccuracy, token_features

LIMIT = 800  # sentences of each file, so that this takes seconds

folder = Path(os.environ.get("STREAMLEARN_DATA", ""))
paths = sys.argv[1:] or [folder / f"ud_english_ewt_{part}.conllu.gz" for part in ("train", "dev")]
if len(paths) != 2 or not all(map(os.path.exists, paths)):
    print("Give two gzipped CoNLL-U files, or set STREAMLEARN_DATA to a folder of UD English EWT.")
    sys.exit()


def read(path: str | Path) -> list[conllu.TokenList]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(itertools.islice(conllu.parse_incr(file), LIMIT))


def column(sentence: conllu.TokenList, name: str) -> list:
    """One field of each word. Contractions (3-4) and empty nodes (8.1) are not words."""
    return [token[name] for token in sentence if isinstance(token["id"], int)]


def arcs(sentence: conllu.TokenList) -> list[tuple[int, str]]:
    return list(zip(column(sentence, "head"), column(sentence, "deprel"), strict=True))


tagger, parser = CRF(), DependencyParser(labelled=True)
for sentence in read(paths[0]):
    words, tags = column(sentence, "form"), column(sentence, "upos")
    tagger.learn_one(token_features(words), tags)
    parser.learn_one(list(zip(words, tags, strict=True)), arcs(sentence))

tagging, with_gold, with_ours = TokenAccuracy(), TokenAccuracy(), TokenAccuracy()
with open("parsed.conllu", "w", encoding="utf-8") as output:
    for sentence in read(paths[1]):
        words, gold = column(sentence, "form"), column(sentence, "upos")
        tags = tagger.predict_one(token_features(words))
        tree = parser.predict_one(list(zip(words, tags, strict=True)))
        tagging.update(gold, tags)
        with_ours.update(arcs(sentence), tree)
        with_gold.update(arcs(sentence), parser.predict_one(list(zip(words, gold, strict=True))))
        for token in sentence:
            if isinstance(token["id"], int):
                head, label = tree[token["id"] - 1]
                token.update(upos=tags[token["id"] - 1], head=head, deprel=label, deps=None)
        output.write(sentence.serialize())

print(f"Tags: {tagging.get():.1%}")
print(f"Labelled attachment: {with_gold.get():.1%} with gold tags, {with_ours.get():.1%} with ours")
print("The trees are in parsed.conllu.")
