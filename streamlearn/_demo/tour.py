"""A few lines of each other family, on data made here."""

import random
from typing import Any

from river import evaluate, feature_extraction

from streamlearn import linear_model, structured, topics

THEMES = (
    "rocket orbit launch moon comet crew",
    "match goal team league coach score",
    "flour oven butter dough sugar yeast",
)


def sparse_regression(rng: random.Random) -> None:
    print("\nSparse regression: y = 3 x4 - 2 x17 + noise, among 50 features")
    model = linear_model.SparseRegressor()
    for _ in range(3000):
        x = {f"x{j}": rng.gauss(0, 1) for j in range(50)}
        model.learn_one(x, 3 * x["x4"] - 2 * x["x17"] + rng.gauss(0, 1))
    kept = ", ".join(f"{name} {weight:+.2f}" for name, weight in model.weights.items())
    print(f"  SparseRegressor() keeps {kept}")


def topic_model(rng: random.Random) -> None:
    print("\nTopics: short texts that each mix two of three themes")
    model: Any = feature_extraction.BagOfWords() | topics.STC(n_topics=3, seed=0)
    for _ in range(1000):
        major, minor = (theme.split() for theme in rng.sample(THEMES, 2))
        model.learn_one(" ".join(rng.choices(major, k=12) + rng.choices(minor, k=2)))
    for words in model["STC"].top_words(6):
        print(f"  STC(3) finds: {' '.join(words)}")


def tagger(rng: random.Random) -> None:
    print("\nSequences: names that only their context gives away")

    def sentence() -> tuple[list[str], list[str]]:
        person, place = ("".join(rng.choices("aeiklmnors", k=5)).title() for _ in range(2))
        phrases = [[("with", "O"), (person, "B-PERSON")], [("in", "O"), (place, "B-PLACE")]]
        rng.shuffle(phrases)
        words, tags = zip(("we", "O"), ("met", "O"), *phrases[0], *phrases[1], strict=True)
        return list(words), list(tags)

    model, samples = structured.CRF(), [sentence() for _ in range(300)]
    stream: Any = [(structured.token_features(words), tags) for words, tags in samples]
    score = evaluate.progressive_val_score(stream, model, structured.ChunkF1())
    words = sentence()[0]
    tags = model.predict_one(structured.token_features(words)) or []
    print(f"  CRF(), test then train: {score}")
    print("  " + " ".join(f"{word}/{tag}" for word, tag in zip(words, tags, strict=True)))
