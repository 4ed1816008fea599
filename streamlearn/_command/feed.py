"""A table's rows as a model takes them, by its recipe."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any

from streamlearn._command import wording
from streamlearn._command.files import kinds, styles
from streamlearn._command.files.readings import Kind, Reading
from streamlearn._command.files.table import Table
from streamlearn._command.recipe import Recipe, inputs_known_to, time_of

Row = dict[Any, Any]

_COLUMN_OPTIONS = ("target", "time", "label_time")
_LIST_OPTIONS = ("entities", "text", "drop", "keep")
_WORD = re.compile(r"\w+")


def check_names(table: Table, options: argparse.Namespace) -> None:
    """Every column that an option names must be there. A list may also be written as a,b."""
    values = vars(options)
    for option in filter(values.get, _COLUMN_OPTIONS):
        values[option] = table.spelled(values[option])
        if options.verb != "predict":
            _require(table, f"--{option.replace('_', '-')}", values[option])
    for option in filter(values.get, _LIST_OPTIONS):
        parts = ([name] if name in table.names else name.split(",") for name in values[option])
        values[option] = [table.spelled(name.strip()) for part in parts for name in part if name]
        for name in values[option]:
            _require(table, f"--{option}", name)


def _require(table: Table, role: str, name: str) -> None:
    if name not in table.names:
        raise wording.no_such_column(role, name, table.names)


def adapt(recipe: Recipe, model: Any, table: Table, options: argparse.Namespace) -> None:
    """Bring a saved model's recipe to a new file."""
    time, is_from_python = time_of(model), recipe.target_kind is None
    table.respell([*recipe.left_out, *recipe.inputs, recipe.target, recipe.label_time, time])
    check_names(table, options)
    recipe.target = options.target or recipe.target
    recipe.label_time = vars(options).get("label_time") or recipe.label_time
    recipe.date_format = options.date_format or recipe.date_format
    table.missing = recipe.missing = list(dict.fromkeys(recipe.missing + options.missing))
    special = recipe.target, time, recipe.label_time
    others = [name for name in table.names if name not in (*special, *table.unnamed)]
    if is_from_python:
        recipe.inputs = inputs_known_to(model, others)
    recipe.inputs = {name: kind for name, kind in recipe.inputs.items() if name not in special}
    for name, kind in recipe.inputs.items():
        if name not in table.names:
            if kind and table.omits_blanks:
                wording.note(f"no row has {name!r}, so it is blank")
            elif kind:
                _require(table, "the model's input", name)
        elif kind is None or (is_from_python and kind in ("number", "date")):
            # Python's numbers may be truth values or times of day, and its dates Unix seconds.
            found = kinds.kind_of(table, name, recipe.date_format)
            recipe.inputs[name] = kind if kind and found in ("text", "id", None) else found
    new = [name for name in others if name not in (*recipe.inputs, *recipe.left_out, *options.drop)]
    if new and options.verb == "learn":
        wording.note(f"columns that the model lacks are left out: {wording.listed(new)}")


class Feed:
    """Checks every cell that will be read, so that no fault is found halfway through a run."""

    def __init__(
        self, table: Table, recipe: Recipe, options: argparse.Namespace, time: str | None
    ) -> None:
        self.table, self.recipe, self.time = table, recipe, time
        learns = options.verb != "predict"
        wanted: dict[str, Kind] = {
            name: kind
            for name, kind in recipe.inputs.items()
            if kind and name in table.names and name not in options.drop
        }
        self.inputs = list(wanted)
        for role, name in ("time", time), ("label time", recipe.label_time if learns else None):
            if name is not None:
                _require(table, f"the model's {role}", name)
                wanted[name] = kinds.kind_of(table, name, recipe.date_format, True) or "date"
        if learns and recipe.target is not None:
            _require(table, "the model's target", recipe.target)
            recipe.target_kind = recipe.target_kind or kinds.kind_of(table, recipe.target, None)
            wanted[recipe.target] = recipe.target_kind or "text"
        given = {option: vars(options)[option] for option in styles.STYLES}
        conventions = styles.Conventions(given, recipe.styles, recipe.date_format)
        self.readings: dict[str, Reading] = styles.settled(table, wanted, conventions, self.inputs)
        self.order = None if time is None else f"{self.value(time)}, rowid"

    def value(self, name: str | None) -> str:
        """SQL for a column's values."""
        return "NULL" if name is None else f"({self.readings[name].sql(self.table.cell(name))})"

    def seconds(self, name: str | None) -> str:
        """SQL for a time column's Unix seconds."""
        is_date = name is not None and self.readings[name].kind == "date"
        return f"(epoch_us({self.value(name)}) / 1e6)" if is_date else self.value(name)

    def rows(
        self, extras: Sequence[str], where: str = "true", in_time_order: bool = False
    ) -> Iterator[tuple[Row, tuple[Any, ...]]]:
        """Each row, and the values of the SQL `extras`. Ties in time keep the file's order."""
        names = self.inputs if self.time is None else [self.time, *self.inputs]
        expressions = [*map(self._input, names), *extras]
        order = self.order if in_time_order else None
        for cells in self.table.rows(expressions or ["1"], where, order):
            yield dict(zip(names, cells, strict=False)), cells[len(names) :][: len(extras)]

    def _input(self, name: str) -> str:
        """Only the event model takes dates. Any other gets the days since 1970."""
        if self.time is None and self.readings[name].kind == "date":
            return f"{self.seconds(name)} / 86400"
        return self.value(name)

    def with_words(self, x: Row) -> Row:
        """The row with each free text as the features (column, word)."""
        if not self.recipe.words:
            return x
        x = dict(x)
        for name in self.recipe.words:
            x |= {(name, word): 1.0 for word in _WORD.findall((x.pop(name, None) or "").lower())}
        return x
