"""Watch a feed: flag documents on a new subject, and see the topic that it is given.

The feed is the standard library's docstrings, in which `asyncio` turns up only in the second half.
"""

import collections
import random

import numpy as np
from docstring_topics import STOP_WORDS, docstrings
from river import feature_extraction

from streamlearn import topics

LATE = "asyncio"
UNKNOWN_WORD = -11.0  # the log probability to charge for a word that the model has never met


def surprise(model: topics.STC, document: dict[str, int]) -> float:
    """How badly the topics explain a document, in nats a word."""
    vocabulary = set(model.vocabulary)
    known = sum(n for word, n in document.items() if word in vocabulary) / sum(document.values())
    return -(known * model.log_likelihood(document) + (1 - known) * UNKNOWN_WORD)


def main() -> None:
    words = feature_extraction.BagOfWords(stop_words=set(STOP_WORDS.split()))
    everything = [
        (x, package) for text, package in docstrings() if (x := words.transform_one(text))
    ]
    random.Random(0).shuffle(everything)
    early = [entry for entry in everything[: len(everything) // 2] if entry[1] != LATE]
    feed = early + everything[len(everything) // 2 :]

    model = topics.STC(n_topics=16, seed=0, seed_words={0: ["header", "mime"]})
    recent: collections.deque[float] = collections.deque(maxlen=300)
    flagged = []
    for position, (document, package) in enumerate(feed):
        score = surprise(model, document)
        if len(early) <= position < len(early) + 200 and score > np.quantile(recent, 0.8):
            flagged.append(package)
        recent.append(score)
        model.learn_one(document)

    print(f"{LATE} arrives from document {len(early)} on. Flagged among the next 200:")
    print(f"  {dict(collections.Counter(flagged).most_common())}\n\nEvents since:")
    for event in model.events:
        if event.document >= len(early):
            print(f"{event.document:6} topic {event.topic:2} {event.kind:9}", *event.words[:6])
    print("\nThe seeded topic:", *model.top_words(6)[0])


if __name__ == "__main__":
    main()
