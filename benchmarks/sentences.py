"""Tagged and parsed sentences: the real sets, and generated ones."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np

# Words up to two away, two word pairs, and runs of up to three tags: (column, offsets).
TEMPLATES = [(0, (i,)) for i in range(-2, 3)] + [(0, (-1, 0)), (0, (0, 1))]
TEMPLATES += [(1, tuple(range(i, i + n))) for n in (1, 2, 3) for i in range(-2, 4 - n)]


def _blocks(name: str) -> list[list[str]]:
    with gzip.open(Path(os.environ["STREAMLEARN_DATA"]) / name, "rt", encoding="utf-8") as file:
        return [block.split("\n") for block in file.read().strip("\n").split("\n\n")]


def conll2000(split: str) -> list[tuple[list[tuple[str, str]], list[str]]]:
    """(word, tag) pairs and their chunk labels."""
    sentences = [[line.split() for line in block] for block in _blocks(f"conll2000_{split}.txt.gz")]
    return [([(w, t) for w, t, _ in rows], [row[2] for row in rows]) for rows in sentences]


def english_ewt(
    split: str, labelled: bool = False
) -> list[tuple[list[tuple[str, str]], list[Any]]]:
    """(word, tag) pairs and their heads, or their (head, label) pairs."""
    sentences = []
    for block in _blocks(f"ud_english_ewt_{split}.conllu.gz"):
        rows = [row for row in (line.split("\t") for line in block) if row[0].isdigit()]
        arcs = [(int(row[6]), row[7]) if labelled else int(row[6]) for row in rows]
        sentences.append(([(row[1], row[3]) for row in rows], arcs))
    return sentences


def chunking_features(tokens: list[tuple[str, str]]) -> list[list[str]]:
    """A bias and the 19 templates."""
    padded = [("<s>", "<s>")] * 2 + tokens + [("</s>", "</s>")] * 2
    features = [["bias"] for _ in tokens]
    for column, offsets in TEMPLATES:
        name = "|".join(f"{'wp'[column]}[{offset}]" for offset in offsets) + "="
        cells = [token[column] for token in padded]
        runs = zip(*(cells[2 + offset :] for offset in offsets), strict=False)
        for token, run in zip(features, runs, strict=False):
            token.append(name + "|".join(run))
    return features


def generated(n: int, seed: int = 0) -> list[tuple[list[tuple[str, str]], list[int]]]:
    """(word, tag) pairs and heads from a toy grammar, whose nouns and verbs share their words."""
    rng = np.random.default_rng(seed)

    def phrase(head: int, depth: int = 0) -> None:
        tags = ["ADP"] * (depth > 0) + ["DET"] + ["ADJ"] * rng.integers(3)
        noun = len(words) + len(tags) + 1
        words.extend([(tag, noun) for tag in tags] + [("NOUN", head)])
        if depth < 2 and rng.random() < 0.4:
            phrase(noun, depth + 1)

    sentences = []
    for _ in range(n):
        words: list[tuple[str, int]] = []
        phrase(-1)
        words.append(("VERB", 0))
        verb = len(words)
        phrase(verb)
        stems = [{"NOUN": "w", "VERB": "w"}.get(tag, tag.lower()) for tag, _ in words]
        x = [(f"{s}{rng.integers(30)}", tag) for s, (tag, _) in zip(stems, words, strict=True)]
        sentences.append((x, [verb if head < 0 else head for _, head in words]))
    return sentences
