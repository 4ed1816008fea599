"""`streamlearn predict`: a CSV of answers, with a line for each row of the file."""

import argparse
import csv
import inspect
import math
import re
import sys
from collections.abc import Callable
from typing import Any

from tqdm import tqdm

from streamlearn._command import feed, recipe, targets, wording
from streamlearn._command.files import formats

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)*([eE][-+]?\d+)?")


def run(options: argparse.Namespace) -> None:
    model, remembered = recipe.load(options.model)
    time = recipe.time_of(model)
    with formats.opened(options.file, options.encoding) as table:
        feed.adapt(remembered, model, table, options)
        rows = feed.Feed(table, remembered, options, time)
        if time is not None and (n := table.count(f"{rows.value(time)} IS NULL")):
            message = f"{time!r} is blank in {wording.counted(n, 'row')}, whose answers are blank"
            wording.note(message)
        header, answer = (_classes if recipe.classifies(model) else _amounts)(model)
        asking = {} if time is None else {"record": False}
        out = csv.writer(sys.stdout, lineterminator="\n")
        out.writerow(map(_inert, [*options.keep, *header]))
        is_quiet = options.quiet or sys.stdout.isatty() or None  # None: unless on a terminal
        bar: dict[str, Any] = {"total": table.count(), "unit": " rows", "disable": is_quiet}
        for x, kept in tqdm(rows.rows([table.raw(name) for name in options.keep]), **bar):
            if time is not None and x[time] is None:
                cells = [None] * len(header)
            else:
                cells = answer(rows.with_words(x), **asking)
            out.writerow(map(_inert, [*kept, *cells]))


def _classes(model: Any) -> tuple[list[str], Callable[..., list[Any]]]:
    classes = targets.classes_of(model)

    def answer(x: feed.Row, **asking: bool) -> list[Any]:
        shares = model.predict_proba_one(x, **asking)
        likeliest = max(shares, key=shares.get, default=None)
        return [likeliest, *(float(shares.get(label, 0)) for label in classes)]

    return ["prediction", *(f"p_{label}" for label in classes)], answer


def _amounts(model: Any) -> tuple[list[str], Callable[..., list[Any]]]:
    has_interval = "with_interval" in inspect.signature(model.predict_one).parameters

    def answer(x: feed.Row, **asking: bool) -> list[Any]:
        cells = [model.predict_one(x, **asking)]
        if has_interval:
            interval = model.predict_one(x, with_interval=True, **asking)
            cells += [interval.lower, interval.upper]
        return [float(cell) if math.isfinite(cell) else None for cell in cells]

    return ["prediction", *["lower", "upper"] * has_interval], answer


def _inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
