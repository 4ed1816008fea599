"""What a run found, as text for the terminal and as JSON."""

import argparse
import json
import math
import textwrap
from dataclasses import asdict, dataclass
from typing import Any, Self

from streamlearn._command import recipe, targets, wording
from streamlearn._command.feed import Feed
from streamlearn.events._scorecard import Scorecard

_ROLES = {
    "number": "number",
    "measure": "number with a unit",
    "clock": "time of day",
    "boolean": "true or false",
    "date": "date, as a count of days",
    "text": "category",
    "id": "category",
    None: "blank",
}
_STYLES = {
    "comma": "decimal comma",
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "unix": "Unix time",
    "excel": "a spreadsheet's days",
}


def _task(model: Any) -> str:
    return "classification" if recipe.classifies(model) else "regression"


def opening(model: Any, rows: Feed, n_rows: int, options: argparse.Namespace) -> str:
    """Said before the run, so that a wrong guess costs no time."""
    order = (
        "the file's order (there is no --time)"
        if rows.time is None
        else f"the order of {rows.time!r}"
    )
    what, other = (
        ("a class", "regression") if recipe.classifies(model) else ("a number", "classification")
    )
    may_differ = (
        options.verb == "replay" and not options.task and rows.recipe.target_kind == "number"
    )
    hint = f" (--task {other} says otherwise)" * may_differ
    return (
        f"Task: {_task(model)}, as {rows.recipe.target!r} is {what}{hint}\n"
        f"Model: {type(model).__name__}, on {wording.counted(n_rows, 'row')} in {order}"
    )


@dataclass(frozen=True)
class Result:
    """Its fields are the JSON's. The losses are None if no row came after the first label."""

    rows: int
    loss: float | None
    baseline: float | None
    measure: str
    scored: int
    task: str
    model: str
    file: str
    target: str | None
    time: str | None
    label_time: str | None
    classes: list[Any] | None
    columns: dict[str, str]
    notes: list[str]
    saved: str | None
    report: str | None

    @classmethod
    def of(
        cls,
        model: Any,
        rows: Feed,
        n_rows: int,
        card: Scorecard,
        notes: list[str],
        options: argparse.Namespace,
    ) -> Self:
        return cls(
            rows=n_rows,
            loss=card.loss if math.isfinite(card.loss) else None,
            baseline=card.baseline if math.isfinite(card.baseline) else None,
            measure="log loss" if card.classifies else "root mean squared error",
            scored=card.n_scored,
            task=_task(model),
            model=type(model).__name__,
            file=options.file,
            target=rows.recipe.target,
            time=rows.time,
            label_time=rows.recipe.label_time,
            classes=targets.classes_of(model) if card.classifies else None,
            columns=_roles(model, rows),
            notes=notes,
            saved=options.save,
            report=options.report,
        )

    def verdict(self) -> str:
        """How the loss stands to the baseline's, such as "12% lower"."""
        if not self.baseline or self.loss is None or abs(self.loss / self.baseline - 1) < 0.005:
            return "about the same" if self.loss == self.baseline or self.baseline else "higher"
        gain = 1 - self.loss / self.baseline
        return f"{abs(gain):.0%} {'lower' if gain > 0 else 'higher'}"

    def as_json(self) -> str:
        return json.dumps(asdict(self), allow_nan=False, default=str)

    def by_role(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name, role in self.columns.items():
            names.setdefault(role, []).append(name)
        return names

    def as_text(self) -> str:
        by_role = self.by_role()
        width = max(map(len, by_role)) + 4
        lines = ["Columns:"]
        for role, names in by_role.items():
            indents: Any = {
                "initial_indent": f"  {role}".ljust(width),
                "subsequent_indent": " " * width,
            }
            lines.append(textwrap.fill(wording.listed(names, show=str), width + 70, **indents))
        if self.classes:
            lines.append(f"Classes: {wording.listed(self.classes, 12)}")
        lines += [
            f"{what}: {path}"
            for what, path in (("Saved", self.saved), ("Report", self.report))
            if path
        ]
        if self.loss is None or self.baseline is None:
            return "\n".join([*lines, "There is no loss, as no row came after the first label."])
        lines.append(
            f"Loss: {wording.figure(self.loss)}, beside the running mean's "
            f"{wording.figure(self.baseline)} ({self.measure}; {self.verdict()})"
        )
        return "\n".join(lines)


def _roles(model: Any, rows: Feed) -> dict[str, str]:
    """What each of the file's columns was taken for."""
    made = rows.recipe
    roles = {
        name: _ROLES[kind] for name, kind in made.inputs.items() if name in rows.inputs or not kind
    }
    roles |= dict.fromkeys(made.words, "text")
    if rows.time is not None:
        theirs = model.column_roles
        plain = (
            name for name in rows.inputs if made.inputs[name] not in ("measure", "clock", "boolean")
        )
        roles |= {name: theirs.get(name, "blank") for name in plain}
    roles |= {name: f"left out: {why}" for name, why in made.left_out.items()}
    special = (made.target, "target"), (rows.time, "time"), (made.label_time, "label time")
    roles |= {name: role for name, role in special if name is not None}
    for name, reading in rows.readings.items():
        if style := _STYLES.get(reading.style or ""):
            roles[name] += f" ({style})"
    return {name: roles.get(name, "left out") for name in rows.table.names}
