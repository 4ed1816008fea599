"""Text collections as word counts, all tokenised in one way."""

import functools
from typing import Any, NamedTuple

import numpy as np
from river import feature_extraction
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from benchmarks import data


class Corpus(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    words: list[str]

    def shuffled(self, seed: int) -> "Corpus":
        order = np.random.default_rng(seed).permutation(len(self.y))
        return self._replace(X=self.X[order], y=self.y[order])

    def documents(self) -> list[dict[str, int]]:
        """The training documents, as `BagOfWords` would give them."""
        rows = self.X.tolil()
        return [
            {self.words[column]: count for column, count in zip(columns, counts, strict=True)}
            for columns, counts in zip(rows.rows, rows.data, strict=True)
        ]


def _counted(train: list[Any], test: list[Any], target: str, **settings: Any) -> Corpus:
    articles = {
        "token_pattern": "[a-z]{3,}",
        "stop_words": [*ENGLISH_STOP_WORDS, "emailaddr"],
        "min_df": 5,
        "max_df": 0.3,
    }
    vectorizer = CountVectorizer(**articles | settings)
    X = vectorizer.fit_transform([row["text"] for row in train])
    X_test = vectorizer.transform([row["text"] for row in test])
    y, y_test = (np.array([row[target] for row in rows]) for rows in (train, test))
    return Corpus(X, y, X_test, y_test, vectorizer.get_feature_names_out().tolist())


@functools.cache
def newsgroups() -> Corpus:
    return _counted(data.records("20newsgroups_train"), data.records("20newsgroups_test"), "label")


def raw_posts() -> list[dict[str, int]]:
    """The training posts of 20 Newsgroups, shuffled, with every word that `BagOfWords` finds."""
    words = feature_extraction.BagOfWords()
    return [words.transform_one(row["text"]) for row in data.records("20newsgroups_train", seed=0)]


@functools.cache
def movie_ratings() -> Corpus:
    reviews = data.records("movie_reviews_scale", seed=0)
    return _counted(reviews[:4000], reviews[4000:], "rating")


@functools.cache
def queries() -> Corpus:
    """CLINC150's one-line queries, labelled by domain."""
    return _counted(
        data.records("clinc150_train"), data.records("clinc150_test"), "domain", min_df=1
    )
