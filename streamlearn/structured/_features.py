"""Default features for tagging words, and the template that a feature comes from."""

import functools
import itertools
import re
from collections.abc import Hashable, Sequence
from typing import Any

from streamlearn.structured._sequences import to_sequence

_TEMPLATE = re.compile(r"([+-]?\d+:)?[^=:]*")
_BEFORE, _AFTER = ["<s>"] * 2, ["</s>"] * 2


def token_features(tokens: Sequence[Any]) -> list[list[str]]:
    """Features of each word and its neighbours, for `CRF`, `M3N` and `MaxEnDNet`.

    A token is a word, or a tuple of a word and its tags, such as its part of speech. The features
    are the word's affixes and shape, the words up to two away and the pairs that include it, and
    runs of up to three tags. It can be the first step of a river pipeline.

    Examples
    --------
    >>> from streamlearn.structured import token_features
    >>> token_features(["Hello", "world"])[0][:4]
    ['bias', 'word=Hello', 'shape=Xx', 'prefix1=h']
    >>> token_features([("Hello", "UH"), ("world", "NN")])[0][-1]
    'tag1[0..2]=UH NN </s>'
    """
    words, *tags = _columns(tokens)
    lower = [*_BEFORE, *(word.lower() for word in words), *_AFTER]
    shapes = [*_BEFORE, *map(_shape, words), *_AFTER]
    features = [
        [
            "bias",
            f"word={word}",
            f"shape={shapes[i]}",
            *(f"prefix{n}={lower[i][:n]}" for n in (1, 2, 3)),
            *(f"suffix{n}={lower[i][-n:]}" for n in (1, 2, 3, 4)),
            *(f"word[{step}]={lower[i + step]}" for step in range(-2, 3)),
            *(f"shape[{step}]={shapes[i + step]}" for step in (-1, 1)),
            *(f"suffix3[{step}]={lower[i + step][-3:]}" for step in (-1, 1)),
            f"word[-1..0]={lower[i - 1]} {lower[i]}",
            f"word[0..1]={lower[i]} {lower[i + 1]}",
        ]
        for i, word in enumerate(words, 2)
    ]
    for number, column in enumerate(tags, 1):
        padded = [*_BEFORE, *column, *_AFTER]
        for i, token in enumerate(features, 2):
            token += [
                f"word+tag{number}[{step}]={lower[i]} {padded[i + step]}" for step in (-1, 0, 1)
            ]
            token += [
                f"tag{number}[{a}..{a + n - 1}]={' '.join(padded[i + a : i + a + n])}"
                for n in (1, 2, 3)
                for a in range(-2, 4 - n)
            ]
    return features


def template(feature: Hashable) -> Hashable:
    """The part of a feature's name before its value, for `GroupLasso(alpha, template)`.

    Examples
    --------
    >>> from streamlearn.structured import template
    >>> template("suffix2=ly"), template("pos:NN"), template("-1:pos:NN")
    ('suffix2', 'pos', '-1:pos')
    """
    if isinstance(feature, str) and (match := _TEMPLATE.match(feature)):
        return match.group()
    return feature[0] if isinstance(feature, tuple) and feature else feature


def _columns(tokens: Any) -> list[Sequence[str]]:
    rows = [(token,) if isinstance(token, str) else token for token in to_sequence(tokens, "x")]
    for position, row in enumerate(rows):
        is_text = isinstance(row, tuple | list) and all(isinstance(cell, str) for cell in row)
        if not is_text or not row or len(row) != len(rows[0]):
            raise TypeError(
                f"token {position} is {row!r}: tokens must all be words, or tuples of one length "
                "of a word and its tags"
            )
    return list(zip(*rows, strict=True)) or [()]


@functools.lru_cache(maxsize=2**14)
def _shape(word: str) -> str:
    kinds = (
        "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
    )
    return "".join(kind for kind, _ in itertools.groupby(kinds))
