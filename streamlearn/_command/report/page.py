"""The report's sections, in a manager's words. Users' text reaches them only through `escape`."""

import itertools
import os
import statistics
from collections import Counter, defaultdict
from html import escape
from typing import Any

import numpy as np

from streamlearn import __version__
from streamlearn._command import wording
from streamlearn._command.report import changes, charts
from streamlearn._command.report.charts import Axis, Line
from streamlearn._command.report.style import CSS
from streamlearn._command.report.tally import DAY, DELAYS, HOUR, MINUTE, Sampled, Tally
from streamlearn._command.report.timeline import Timeline
from streamlearn._command.summary import Result
from streamlearn.events._scorecard import Scorecard

_MOST_BARS = 12
_ROWS_A_POINT = 50  # at least, so that a chart shows more than noise
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def write(path: str, result: Result, model: Any, card: Scorecard, tally: Tally) -> None:
    title = escape(f"Predicting {result.target}")
    sections = {}
    if result.loss is not None:
        timeline = Timeline(card, result.time is not None)
        starts = changes.found(timeline.losses)
        sections["The loss over time"] = _loss(result, timeline, starts)
        sections["When the error changed"] = _changes(result, timeline, starts, tally.sample)
        if card.classifies:
            sections["Can the probabilities be trusted?"] = _calibration(result, tally)
        elif tally.n_bounded:
            sections["Can the intervals be trusted?"] = _coverage(model, tally, timeline)
    sections["The columns that matter"] = _importances(model)
    sections["How late the outcomes came"] = _delays(result, tally)
    sections["How the file was read"] = _roles(result)
    body = "\n".join(f"<section><h2>{h}</h2>{text}</section>" for h, text in sections.items())
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title><style>{CSS}</style></head>\n"
        f"<body><h1>{title}</h1>\n{_headline(result, tally)}\n{body}\n</body></html>\n"
    )
    try:
        with open(path, "w", encoding="utf-8", errors="replace") as file:
            file.write(page)
    except OSError as error:
        raise OSError(f"the report cannot be written to {path}: {error.strerror}") from None


def _p(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>' if style else f"<p>{escape(text)}</p>"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _n_points(n_rows: int, most: int) -> int:
    return min(max(n_rows // _ROWS_A_POINT, 3), most)


def _headline(result: Result, tally: Tally) -> str:
    source = f"{os.path.basename(result.file)}, {wording.counted(result.rows, 'row')}"
    opening = _p(f"{source}. {result.model} of streamlearn {__version__}.", "quiet")
    notes = "".join(_p(note[0].upper() + note[1:], "note") for note in result.notes)
    if result.loss is None or result.baseline is None:
        return opening + _p("No row came after the first label, so none could be scored.") + notes
    figures = {
        "the model's loss, against the baseline's": result.verdict(),
        f"the model's {result.measure}": wording.figure(result.loss, 3),
        f"the baseline's {result.measure}": wording.figure(result.baseline, 3),
    }
    cards = (f"<div><b>{escape(b)}</b><span>{escape(a)}</span></div>" for a, b in figures.items())
    meaning = (
        "The log loss is small when the true outcome was given a high probability."
        if tally.classifies
        else f"That error is in the units of {result.target}, and large misses count most."
    )
    method = _p(
        "Each row was predicted before its outcome was known to the model, as it would be in use. "
        "The loss says how wrong the predictions were. "
        f"The baseline is the running mean: it always predicts the recent average. {meaning} "
        "Lower is better."
    )
    return f'{opening}<div class="figures">{"".join(cards)}</div>{method}{notes}'


def _loss(result: Result, timeline: Timeline, starts: list[int]) -> str:
    n, n_periods = _n_points(result.scored, 40), len(timeline.losses)
    ours, theirs = timeline.points("loss", n), timeline.points("baseline", n)
    up = Axis.around(
        result.measure.capitalize(), [0, *(y for _, y in ours + theirs)], wording.figure
    )
    last = (timeline.mean(series, 4 * n_periods // 5, n_periods) for series in ("loss", "baseline"))
    n_ahead = sum(a[1] < b[1] for a, b in zip(ours, theirs, strict=True))
    text = (
        f"The model beat the baseline in {n_ahead} of {wording.counted(len(ours), 'period')}. Over "
        "the last fifth of the rows, its loss was {} and the baseline's {}."
    ).format(*(wording.figure(loss, 3) for loss in last))
    drawn = [Line("Model", "model", ours), Line("Baseline", "reference", theirs)]
    return _p(text) + charts.lines(timeline.axis(), up, drawn, [timeline.ends[s] for s in starts])


def _changes(result: Result, timeline: Timeline, starts: list[int], sample: list[Sampled]) -> str:
    if not starts:
        return _p("The loss made no lasting change of level, beyond its usual ups and downs.")
    spans = list(itertools.pairwise([0, *starts, len(timeline.losses)]))
    cells = [_columns(result, sample, timeline.ends[a], timeline.ends[b]) for a, b in spans]
    items = []
    for i, (before, after) in enumerate(itertools.pairwise(spans)):
        old, new = timeline.mean("loss", *before), timeline.mean("loss", *after)
        figures = [old, new, *(timeline.mean("baseline", *span) for span in (before, after))]
        text = "the loss {} from {} to {}, while the baseline's went from {} to {}.".format(
            "rose" if new > old else "fell", *(wording.figure(loss, 3) for loss in figures)
        )
        moves = "".join(
            f"<li><b>{escape(name)}</b>: {escape(how)}</li>"
            for name, how in changes.moved(cells[i], cells[i + 1]).items()
        )
        cause = "the model may have learned more" if new < old else "their effects may have"
        detail = f"These moved most:<ul>{moves}</ul>" if moves else f"No column moved, but {cause}."
        when = escape(timeline.when(timeline.ends[after[0]]))
        items.append(f"<li><b>Around {when}</b> {text} {detail}</li>")
    caveat = "The numbers are the chart's flags. A column that moved is a lead, and not a proof."
    return f"<ol>{''.join(items)}</ol>{_p(caveat, 'quiet')}"


def _columns(result: Result, sample: list[Sampled], start: int, stop: int) -> dict[str, list[Any]]:
    rows = [row for row in sample if start < row.place <= stop]
    names = (name for name in sample[0].x if not result.columns[name].startswith(("time", "date,")))
    return {f"{result.target} (the target)": [row.y for row in rows]} | {
        f"{name} (days ahead)" if result.columns[name].startswith("date") else name: [
            changes.comparable(name, row.x[name], row.x.get(result.time)) for row in rows
        ]
        for name in names
    }


def _calibration(result: Result, tally: Tally) -> str:
    calibration, subject = tally.likeliest, "its likeliest class is the true one"
    if result.classes and len(result.classes) == 2 and tally.by_class:
        counts = Counter(row.y for row in tally.sample)
        are_bits = set(result.classes) == {0, 1}
        label = max(result.classes) if are_bits else min(result.classes, key=counts.__getitem__)
        calibration, subject = tally.by_class[label], f"{result.target} is {wording.quoted(label)}"
    groups = calibration.groups(_n_points(result.scored, 10))
    if not groups:
        return _p("The model gave no probabilities yet.")
    gap = np.average([abs(said - seen) for _, said, seen in groups], weights=[g[0] for g in groups])
    _, top_said, top_seen = groups[-1]
    text = (
        f"Rows are grouped by the model's probability that {subject}. On the dashed line, it "
        f"happens just as often as was said. The groups are {100 * gap:.2g} percentage points from "
        f"it on average. In the top group the model said {_percent(top_said)}, and it happened in "
        f"{_percent(top_seen)} of the rows."
    )
    shares = [0, *(share for group in groups for share in group[1:])]
    across, up = (
        Axis.around(title, shares, _percent) for title in ("The model said", "It happened")
    )
    ours = Line("Model", "model", [group[1:] for group in groups])
    perfect = Line("Perfect", "reference", [(0, 0), (up.high, up.high)])
    return _p(text) + charts.lines(across, up, [ours, perfect])


def _coverage(model: Any, tally: Tally, timeline: Timeline) -> str:
    aim = getattr(model, "confidence_level", 0.95)
    text = _p(
        f"Each prediction comes with a range that is meant to hold the outcome {_percent(aim)} of "
        f"the time. Its coverage was {_percent(tally.n_covered / tally.n_bounded)}, over "
        f"{wording.counted(tally.n_bounded, 'row')}."
    )
    rows = sorted((row.place, row.is_covered) for row in tally.sample if row.is_covered is not None)
    if not rows:
        return text
    parts = np.array_split(np.array(rows, float), min(_n_points(len(rows), 12), len(rows)))
    points = [tuple(part.mean(axis=0)) for part in parts]
    up = Axis.around(
        "Outcomes in their range", [1, max(aim - 0.15, 0), *(y for _, y in points)], _percent
    )
    meant = Line("Aim", "reference", [(0, aim), (timeline.ends[-1], aim)])
    return text + charts.lines(timeline.axis(), up, [Line("Model", "model", points), meant])


def _importances(model: Any) -> str:
    shares: Counter[str] = Counter()
    for name, share in getattr(model, "feature_importances", {}).items():
        shares[str(name[0] if isinstance(name, tuple) else name)] += share
    if not (total := shares.total()):
        return _p("The model does not tell yet.")
    text = "Each column's share of the influence on the model's recent answers."
    if len(shares) > _MOST_BARS:
        text += f" These are the first {_MOST_BARS} of {len(shares):,}."
    return _p(text) + charts.bars({name: s / total for name, s in shares.most_common(_MOST_BARS)})


def _delays(result: Result, tally: Tally) -> str:
    if not (total := sum(tally.delays)):
        return _p(
            "No label time was given, so each outcome counted as known straight after its row. If "
            "outcomes come later than that, the model will do worse in use than it did here."
        )
    by_outcome = defaultdict(list)
    for row in tally.sample:
        if row.delay is not None:
            by_outcome[row.y if tally.classifies else None].append(row.delay)
    text = f"How long after its row each outcome became known, by {result.label_time}."
    if delays := list(itertools.chain(*by_outcome.values())):
        text += f" Half were known within {_duration(statistics.median(delays))}."
    if 1 < len(by_outcome) <= 4:
        medians = (
            f"{_duration(statistics.median(delays))} where it is {wording.quoted(label)}"
            for label, delays in by_outcome.items()
        )
        text += f" By {result.target}, that is {', and '.join(medians)}."
    shares = {name: n / total for name, n in zip(DELAYS, tally.delays, strict=True) if n}
    return _p(text) + charts.bars(shares)


def _duration(seconds: float) -> str:
    units = ("day", DAY), ("hour", HOUR), ("minute", MINUTE)
    name, size = next((unit for unit in units if seconds >= 2 * unit[1]), ("second", 1))
    return wording.counted(round(seconds / size), name)


def _roles(result: Result) -> str:
    rows = (
        f"<tr><th>{escape(role)}</th><td>{escape(', '.join(names))}</td></tr>"
        for role, names in result.by_role().items()
    )
    glossary = "An entity is an id, such as a customer's, whose earlier rows the model remembers."
    has_entities = any("entity" in role for role in result.columns.values())
    return f"<table>{''.join(rows)}</table>{_p(glossary, 'quiet') * has_entities}"
