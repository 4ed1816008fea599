"""Pictures of topic models."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamlearn._core import frames, params
from streamlearn.plot._axes import axes

_COLUMNS = 4
_DEFAULT_TOPICS = 8
_EVENT_MARKERS = {"birth": "o", "split": "v", "join": "s", "takeover": "X"}


def top_words(model: Any, n: int = 8, topics: Sequence[int] | None = None, ax: Any = None) -> Any:
    """A bar chart for each topic, of its `n` most probable words.

    `topics` are topic numbers, by default those of the eight largest. `ax` holds one axes a topic.
    Returns the axes, as a flat array.
    """
    chosen = _chosen(model, topics)
    words, prevalence = model.top_word_probabilities(n), model.prevalence
    rows, columns = math.ceil(len(chosen) / _COLUMNS), min(len(chosen), _COLUMNS)
    panels = np.ravel(axes(ax, rows, columns, (2.8 * columns, (0.8 + 0.2 * n) * rows)))
    if len(panels) < len(chosen):
        raise ValueError(f"{len(chosen)} topics need as many axes, not {len(panels)}")
    for i, (panel, topic) in enumerate(zip(panels, chosen, strict=False)):
        places = range(len(words[topic]))
        panel.barh(places, list(words[topic].values()), color=f"C{i}")
        panel.set_yticks(places, [_text(word) for word in words[topic]])
        panel.invert_yaxis()
        panel.set_title(f"Topic {topic} ({prevalence[topic]:.0%})", loc="left", fontsize="medium")
        panel.set_xlabel("probability")
        panel.locator_params(axis="x", nbins=3)
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels[len(chosen) :]:
        panel.set_axis_off()
    return panels[: len(chosen)]


def topic_shares(
    model: Any,
    documents: Any,
    topics: Sequence[int] | None = None,
    n_bins: int = 40,
    ax: Any = None,
    first_document: int | None = 0,
) -> Any:
    """Stacked topic shares along a mini-batch of documents, which are taken to be in time order.

    Shares are averaged over `n_bins` runs of documents. `topics` are as in `top_words`, and the
    others are drawn as one grey band. Returns the axes.

    The `events` of those topics are marked. For that, `first_document` is the position of the first
    of these documents in the stream that the model learned, or None if they were not part of it.
    """
    chosen = _chosen(model, topics)
    shares = frames.to_table(model.transform_many(documents))[1]
    known = np.flatnonzero(shares.any(axis=1))
    if not len(known):
        raise ValueError("none of these documents has a word that the model knows")
    bins = np.array_split(known, min(params.integer("n_bins", n_bins), len(known)))
    means = np.array([shares[rows].mean(axis=0) for rows in bins])
    words = model.top_words(3)
    bands = [means[:, topic] for topic in chosen]
    labels = [f"{topic}: {', '.join(map(_text, words[topic]))}" for topic in chosen]
    colors = [f"C{i}" for i in range(len(chosen))]
    if len(chosen) < model.n_topics:
        bands.append(np.delete(means, chosen, axis=1).sum(axis=1))
        labels.append("other topics")
        colors.append("0.88")
    ax = axes(ax, size=(9, 4))
    ax.stackplot([rows.mean() for rows in bins], bands, labels=labels, colors=colors)
    if first_document is not None:
        start = params.integer("first_document", first_document, 0)
        _mark_events(ax, model, chosen, range(start, start + len(shares)))
    ax.set(xlabel="document", ylabel="share", ylim=(0, 1))
    ax.margins(x=0)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, reverse=True)
    return ax


def _mark_events(ax: Any, model: Any, chosen: list[int], span: range) -> None:
    for kind, marker in _EVENT_MARKERS.items():
        events = [
            event
            for event in model.events
            if event.kind == kind and event.topic in chosen and event.document in span
        ]
        for event in events:
            color = f"C{chosen.index(event.topic)}"
            ax.plot(event.document - span.start, 1, marker, color=color, mec="k", clip_on=False)
        if events:
            ax.plot([], [], marker, color="w", mec="k", label=kind)


def _chosen(model: Any, topics: Sequence[int] | None) -> list[int]:
    if not hasattr(model, "prevalence"):
        raise TypeError(
            f"a {type(model).__name__} has no topics: pass a topic model, not its pipeline"
        )
    prevalence = model.prevalence
    if not prevalence.any():
        raise ValueError("this model has learned no document yet")
    if topics is None:
        largest = np.argsort(-prevalence, kind="stable")[:_DEFAULT_TOPICS]
        return largest[prevalence[largest] > 0].tolist()
    if not len(topics):
        raise ValueError("topics must name at least one topic")
    return list(dict.fromkeys(params.integer("a topic", k, 0, model.n_topics - 1) for k in topics))


def _text(word: Any) -> str:
    """An n-gram as its words, with nothing that matplotlib would read as mathematics."""
    text = " ".join(map(str, word)) if isinstance(word, tuple) else str(word)
    return text.replace("$", r"\$")
