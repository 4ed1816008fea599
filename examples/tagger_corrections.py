"""A tagger that learns from corrections as they come, and takes on a new tag part-way.

A simulated user reads each suggestion and fixes its first wrong tag. The tagger then decodes
again around the tags that are known, which often mends the others.
"""

import random

from streamlearn.structured import CRF, token_features

PHRASES = {
    "WHO": ["Ada", "Alan Turing", "Grace Hopper", "Dr Paris", "Emmy Noether", "Jack London"],
    "WHERE": ["Paris", "New York", "London", "Cape Town", "the Turing Room", "San Jose"],
    "WHEN": ["Monday", "next Friday", "3 May", "New Year", "the last day of June"],
}
OLD = ["meet WHO in WHERE", "WHO flies from WHERE to WHERE", "ask WHO about WHO"]
NEW = ["meet WHO on WHEN", "on WHEN WHO leaves WHERE"]


def message(rng: random.Random, patterns: list[str]) -> tuple[list[str], list[str]]:
    words, tags = [], []
    for slot in rng.choice(patterns).split():
        phrase = rng.choice(PHRASES.get(slot, [slot])).split()
        words += phrase
        tags += [f"B-{slot}"] + [f"I-{slot}"] * (len(phrase) - 1) if slot in PHRASES else ["O"]
    return words, tags


def review(tagger: CRF, words: list[str], truth: list[str]) -> int:
    """Correct one message until it is right, learn from it, and count the corrections."""
    x, known = token_features(words), {}
    while (tags := tagger.predict_one(x, known) or [known.get(i) for i in range(len(x))]) != truth:
        first = next(i for i, tag in enumerate(tags) if tag != truth[i])
        known[first] = truth[first]
    tagger.learn_one(x, truth)
    return len(known)


rng, tagger = random.Random(0), CRF()
for start in range(0, 160, 20):
    patterns = OLD if start < 80 else OLD + NEW
    corrections = sum(review(tagger, *message(rng, patterns)) for _ in range(20))
    note = "  (dates appear)" if start == 80 else ""
    print(f"messages {start + 1:3} to {start + 20:3}: {corrections:2} corrections{note}")

words = ["meet", "Barbara", "Liskov", "on", "Tuesday"]
for tags, log_probability in tagger.predict_top(token_features(words), 3):
    print(f"{log_probability:6.2f}", *(f"{w}/{t}" for w, t in zip(words, tags, strict=True)))
