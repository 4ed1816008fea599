"""Events as the user sees them, as they are stored, and as a merge gives rise to them."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn._core.fields import Fields
from streamlearn.topics._describe import ranking

KINDS = ("birth", "split", "join", "takeover")
N_WORDS = 10


class Event(NamedTuple):
    """A change in what a topic's number stands for.

    Attributes
    ----------
    document
        The position in the stream, from 0, of the document during which it happened.
    topic
        The topic's number.
    kind
        "birth": the topic starts on a new subject. "split": it starts on a part of the subject of
        `other`. "join": it ends, and its words go to `other`. "takeover": fewer than three words
        have stayed in its top ten since its last event.
    words
        Its ten most counted words, best first: after the event, or for a join before it.
    other
        The other topic of a split or a join, and otherwise None.
    """

    document: int
    topic: int
    kind: str
    words: list[Hashable]
    other: int | None


def public(events: list[Any]) -> list[Event]:
    """The log's tuples as events."""
    return [
        Event(document, topic, KINDS[kind], list(words), None if other < 0 else other)
        for document, topic, kind, other, words in events
    ]


def packed(events: list[Any]) -> dict[str, Any]:
    """The log's tuples as arrays, with each word stored once."""
    numbers: dict[Hashable, int] = {}
    words = np.full((len(events), N_WORDS), -1, np.int32)
    for row, (*_, names) in zip(words, events, strict=True):
        row[: len(names)] = [numbers.setdefault(name, len(numbers)) for name in names]
    facts = np.array([event[:4] for event in events], np.int64).reshape(-1, 4)
    return {"facts": facts, "words": words, "names": list(numbers)}


def unpacked(fields: Fields, n_topics: int) -> list[Any]:
    names, facts = fields.names("names"), fields.array("facts", (None, 4), np.int64, low=-1)
    words = fields.array("words", (len(facts), N_WORDS), np.int32, low=-1, high=len(names) - 1)
    known = (facts[:, :3] >= 0).all() and (facts[:, 1:] < [n_topics, len(KINDS), n_topics]).all()
    fields.require(known, "facts", "name no topic or no kind of event")
    return [
        (*fact, tuple(names[number] for number in numbers if number >= 0))
        for fact, numbers in zip(facts.tolist(), words.tolist(), strict=True)
    ]


def merged_roster(
    exports: list[dict[str, Any]], words: list[Hashable], counts: NDArray[np.float64]
) -> dict[str, Any]:
    """The first export's events, and one for each topic that the others have started or changed."""
    start, n_topics = exports[0], counts.shape[1]
    top_words = start["roster"]["top_words"]
    name = dict(zip(start["features"]["slots"].tolist(), start["features"]["names"], strict=True))
    ages = [export["roster"]["event_log"]["n_documents"] for export in exports]
    age = ages[0] + sum(max(other - ages[0], 0) for other in ages[1:])
    events = unpacked(Fields(start["roster"]["event_log"]["entries"]), n_topics)
    slots, is_original = (
        np.full_like(top_words["words"], -1),
        np.zeros_like(top_words["is_original"]),
    )
    for topic, found in enumerate(ranking.highest(range(len(words)), counts, slots.shape[1])):
        best = [words[slot] for slot in found]
        originals = {
            name[slot] for slot in top_words["words"][topic, top_words["is_original"][topic] > 0]
        }
        kept = [word in originals for word in best]
        if best and sum(kept) < min(3, len(originals) or 1):
            kind = KINDS.index("takeover" if originals else "birth")
            events.append((max(age - 1, ages[0]), topic, kind, -1, tuple(best)))
            kept = [True] * len(best)
        slots[topic, : len(best)], is_original[topic, : len(best)] = list(found), kept
    return {
        "top_words": {"words": slots, "is_original": is_original},
        "event_log": {"n_documents": age, "entries": packed(events)},
        "usage": np.zeros(n_topics),
        "seeds": {"allowances": np.zeros(n_topics)},
    }
