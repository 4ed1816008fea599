"""Events as the user sees them, and those that a merge gives rise to."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamlearn.topics._describe import ranking
from streamlearn.topics._lifecycle import journal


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
    """The journal's tuples as events."""
    return [
        Event(document, topic, journal.KINDS[kind], list(words), None if other < 0 else other)
        for document, topic, kind, other, words in events
    ]


def merged_roster(
    exports: list[dict[str, Any]], words: list[Hashable], counts: NDArray[np.float64]
) -> dict[str, Any]:
    """The first export's events, and one for each topic that the others have started or changed."""
    start, n_topics = exports[0], counts.shape[1]
    leaders = start["roster"]["leaders"]
    name = dict(zip(start["features"]["slots"].tolist(), start["features"]["names"], strict=True))
    ages = [export["roster"]["journal"]["n_documents"] for export in exports]
    age = ages[0] + sum(max(other - ages[0], 0) for other in ages[1:])
    events = journal.events_of(start["roster"]["journal"], n_topics)
    slots, is_founder = np.full_like(leaders["words"], -1), np.zeros_like(leaders["is_founder"])
    for topic, found in enumerate(ranking.highest(range(len(words)), counts, slots.shape[1])):
        best = [words[slot] for slot in found]
        founders = {
            name[slot] for slot in leaders["words"][topic, leaders["is_founder"][topic] > 0]
        }
        kept = [word in founders for word in best]
        if best and sum(kept) < min(3, len(founders) or 1):
            kind = journal.KINDS.index("takeover" if founders else "birth")
            events.append((max(age - 1, ages[0]), topic, kind, -1, tuple(best)))
            kept = [True] * len(best)
        slots[topic, : len(best)], is_founder[topic, : len(best)] = list(found), kept
    return {
        "leaders": {"words": slots, "is_founder": is_founder},
        "journal": journal.exported(events, age),
        "usage": np.zeros(n_topics),
        "allowances": np.zeros(n_topics),
    }
