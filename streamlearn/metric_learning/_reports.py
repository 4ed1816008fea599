"""The tables that the adaptive models' `debug_one` prints."""

from collections.abc import Hashable
from typing import Any

from river.utils.pretty import print_table

from streamlearn.metric_learning._neighbor_models import Neighbor

SHOWN_FEATURES = 5
LONGEST_CELL = 24


def joined(evidence: str, cases: str) -> str:
    return f"{evidence}\n\n{cases}" if cases else evidence


def odds(probabilities: dict[Any, float], evidence: dict[str, dict[Any, float]]) -> str:
    """The likeliest classes, and what each kind of evidence says for the first."""
    ranked = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    if not ranked:
        return "Nothing learned yet"
    heading = "Probability: " + ", ".join(f"{c!r} {probabilities[c]:.1%}" for c in ranked[:3])
    if len(ranked) == 1:
        return heading
    first, second = ranked[:2]
    parts = {kind: scores[first] - scores[second] for kind, scores in evidence.items()}
    parts["total"] = sum(parts.values())
    rows = [[kind, f"{part:+.3f}"] for kind, part in parts.items()]
    return f"{heading}\n\n" + _table(["Evidence", f"Log odds, {first!r} to {second!r}"], rows)


def sum_of(parts: dict[str, float]) -> str:
    rows = [[kind, f"{part:+.6g}"] for kind, part in parts.items()]
    return _table(["Evidence", "Adds"], [*rows, ["prediction", f"{sum(parts.values()):.6g}"]])


def cases(
    neighbors: list[Neighbor], shares: list[float], importances: dict[Hashable, float], n: int
) -> str:
    """The n rows with the largest shares, in their most important features."""
    leading = sorted(zip(shares, neighbors, strict=True), key=lambda pair: -pair[0])[:n]
    names = list(dict.fromkeys(name for _, case in leading for name in case.x))
    names = sorted(names, key=lambda name: -importances.get(name, 0))[:SHOWN_FEATURES]
    has_keys = any(case.key is not None for _, case in leading)
    rows = [
        [f"{share:.1%}", *[case.key] * has_keys, case.y, case.distance, *map(case.x.get, names)]
        for share, case in leading
    ]
    header = ["Share", *["Key"] * has_keys, "Target", "Distance", *map(_cell, names)]
    return _table(header, rows) if rows else ""


def _table(header: list[str], rows: list[list[Any]]) -> str:
    table = print_table(header, [list(map(_cell, column)) for column in zip(*rows, strict=True)])
    return "\n".join(line.rstrip() for line in table.splitlines())


def _cell(value: Any) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 3] + "..."
