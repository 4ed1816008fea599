"""Find earlier queries that ask the same thing, and learn from clicks which words matter.

The queries are made up: a few words on the subject, wrapped in politeness that means nothing.
"""

import random

from river import feature_extraction

from streamlearn.metric_learning import SimilarityIndex

ACTIONS = ("reset", "cancel", "change", "renew", "find", "share")
THINGS = ("password", "order", "address", "card", "invoice", "plan", "booking", "account")
OPENINGS = (
    *("hello there could you please help me", "good morning i would really like to"),
    *("sorry to bother you but how do i", "urgent need someone who can", "hi team we want to"),
)
CLOSINGS = ("many thanks in advance", "as soon as possible", "kind regards", "before next week")


def main() -> None:
    rng, words = random.Random(0), feature_extraction.BagOfWords()
    index, texts = SimilarityIndex(), []
    print("Queries   First suggestion was a duplicate")
    hits = 0
    for number in range(600):
        subject = rng.choice(ACTIONS), rng.choice(THINGS)
        text = f"{rng.choice(OPENINGS)} {' my '.join(subject)} {rng.choice(CLOSINGS)}"
        query = words.transform_one(text)
        shown = index.search(query, 5)
        clicked = [found.key for found in shown if found.y == subject]
        skipped = [found.key for found in shown if found.y != subject]
        index.learn_clicks(query, clicked, skipped)
        hits += bool(shown) and shown[0].y == subject
        index.add(query, key=number, y=subject)
        texts.append(text)
        if number % 100 == 99:
            print(f"{number + 1:7}   {hits / 100:.0%}")
            hits = 0

    print(f"\n{text}")
    for found in index.search(query, 3, where=lambda key, _: texts[key] != text):
        print(f"  {found.distance:.2f}  {texts[found.key]}")
    shares = index.learned_metric.feature_importances
    print("\nThe words that matter:", *sorted(shares, key=shares.get, reverse=True)[:10])


if __name__ == "__main__":
    main()
