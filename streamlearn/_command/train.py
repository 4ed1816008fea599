"""`streamlearn replay` and `streamlearn learn`: a model through a file, scored as it learns."""

import argparse
import os
import sys
from typing import Any

from tqdm import tqdm

from streamlearn._command import feed, recipe, start, summary, targets, wording
from streamlearn._command.file_order import FileOrder
from streamlearn._command.files import formats, spellings
from streamlearn._command.files.table import Table
from streamlearn._command.report.tally import Tally
from streamlearn.events._replay import Replayer
from streamlearn.events._scorecard import Scorecard

_EARLIEST = -1e18  # as a label's time, it means the row's own


def run(options: argparse.Namespace, notes: list[str]) -> None:
    saved = recipe.load(options.model) if options.verb == "learn" else None
    options.save = options.save or vars(options).get("model")
    _check_outputs(options)
    with formats.opened(options.file, options.encoding) as table:
        table.drop_empty_rows()
        if not table.count():
            raise ValueError(f"{options.file} has no rows")
        model, rows = _resumed(table, options, *saved) if saved else _started(table, options)
        usable, n_rows = _usable_rows(rows)
        if rows.time is not None:
            _move_last_time(rows)
        if rows.time is not None and not (saved or rows.recipe.label_time):
            _tell_of_later_dates(rows)
        if not options.json:
            print(summary.opening(model, rows, n_rows, options), flush=True)
        tally = Tally(recipe.classifies(model)) if options.report else None
        card = _run(model, rows, usable, n_rows, tally, options.quiet)
    if options.save:
        recipe.save(model, rows.recipe, options.save)
    result = summary.Result.of(model, rows, n_rows, card, notes, options)
    if tally is not None:
        from streamlearn._command.report import page

        page.write(options.report, result, model, card, tally)
    print(result.as_json() if options.json else result.as_text())


def _check_outputs(options: argparse.Namespace) -> None:
    """Before the run, so that none is wasted, and no input is overwritten."""
    taken = {os.path.realpath(options.file): "the file to read"}
    for flag, path in ("--save", options.save), ("--report", options.report):
        if path is None:
            continue
        if (place := os.path.realpath(path)) in taken:
            raise ValueError(f"{flag} {path} would overwrite {taken[place]}")
        if os.path.isdir(place):
            raise ValueError(f"{flag} {path} is a folder: give the name of a file")
        if not os.path.isdir(folder := os.path.dirname(place)):
            raise ValueError(f"{path} cannot be written, as there is no folder {folder}")
        if not os.access(folder, os.W_OK):
            raise ValueError(f"{path} cannot be written, as its folder is read-only")
        taken |= {
            os.path.realpath(p): "the model" for p in (path, vars(options).get("model", path))
        }


def _started(table: Table, options: argparse.Namespace) -> tuple[Any, feed.Feed]:
    feed.check_names(table, options)
    table.missing = options.missing
    made = start.recipe_for(table, options)
    made.missing = options.missing
    rows = feed.Feed(table, made, options, options.time)
    classifies = targets.are_classes(table, options.target, made.target_kind, options.task)
    return start.model_for(table, made, options, classifies, rows.order), rows


def _resumed(
    table: Table, options: argparse.Namespace, model: Any, remembered: recipe.Recipe
) -> tuple[Any, feed.Feed]:
    if not (options.target or remembered.target):
        raise ValueError(
            f"{options.model} was saved from Python, so give its --target, one of "
            f"{wording.listed(table.names)}"
        )
    time = recipe.time_of(model)
    if time is None and options.label_time:
        raise ValueError(f"--label-time needs an event model, and {options.model} has no time")
    feed.adapt(remembered, model, table, options)
    if not recipe.classifies(model):
        remembered.target_kind = remembered.target_kind or "number"
    return model, feed.Feed(table, remembered, options, time)


def _move_last_time(rows: feed.Feed) -> None:
    """Learning a file twice is an easy slip, which the rows' times show."""
    times, last = rows.seconds(rows.time), rows.recipe.last_time
    (latest,) = rows.table.totals(f"max({times})")
    if last is not None and (n := rows.table.count(f"{times} < {float(last)}")):
        wording.note(
            f"{n:,} of these rows are older than the newest one learned, and any that were "
            "learned before count twice"
        )
    rows.recipe.last_time = latest if last is None else max(last, latest)


def _tell_of_later_dates(rows: feed.Feed) -> None:
    """A label time that was not named is taken for an input, and can give the answer away."""
    time = rows.seconds(rows.time)
    for name in (name for name in rows.inputs if rows.readings[name].kind == "date"):
        date = rows.seconds(name)
        if rows.table.totals(f"avg(({date} >= {time})::INT) > 0.95 AND bool_or({date} > {time})")[
            0
        ]:
            wording.note(
                f"{name!r} comes after {rows.time!r}, and is used to predict: if it is not known "
                "by then, name it with --label-time or --drop"
            )


def _usable_rows(rows: feed.Feed) -> tuple[str, int]:
    """SQL for the rows that can be run, and their number. What is amiss in the others is told."""
    table, target, label_time = rows.table, rows.recipe.target, rows.recipe.label_time
    needed = rows.time or target
    usable = f"{rows.value(needed)} IS NOT NULL"
    if not (n_rows := table.count(usable)):
        raise ValueError(f"{needed!r} is blank in every row")
    if n := table.count() - n_rows:
        wording.note(f"{needed!r} is blank in {wording.counted(n, 'row')}, left out")
    if rows.time is None:
        return usable, n_rows
    for name in rows.inputs:
        spellings.tell_of(table, name, rows.readings[name])
    has_label = f"{rows.value(target)} IS NOT NULL"
    doubts = {f"NOT {has_label}": f"{target!r} is blank in {{}}, asked and left open"}
    if label_time is not None:
        known_at = rows.seconds(label_time)
        doubts |= {
            f"{has_label} AND {known_at} IS NULL": (
                f"{label_time!r} is blank in {{}}, labelled at the end"
            ),
            f"{known_at} < {rows.seconds(rows.time)}": (
                f"{label_time!r} is before {rows.time!r} in {{}}, labelled at once"
            ),
        }
    counts = table.totals(*(f"count(*) FILTER ({doubt})" for doubt in doubts), where=usable)
    for message, n in zip(doubts.values(), counts, strict=True):
        if n:
            wording.note(wording.counted(n, "row").join(message.rsplit("{}", 1)))
    return usable, n_rows


def _run(
    model: Any, rows: feed.Feed, usable: str, n_rows: int, tally: Tally | None, is_quiet: bool
) -> Scorecard:
    classifies, label_time = recipe.classifies(model), rows.recipe.label_time
    with_interval = tally is not None and not classifies
    runner: Any = (
        FileOrder(model, rows.with_words, with_interval)
        if rows.time is None
        else Replayer(model, with_interval)
    )
    label = targets.labeller(model, classifies)
    extras = [rows.value(rows.recipe.target), rows.seconds(label_time), rows.seconds(rows.time)]
    pace = 0.1 if sys.stderr.isatty() else 30  # seconds, so that a log is not flooded
    ordered = rows.rows(extras, usable, in_time_order=True)
    with tqdm(ordered, total=n_rows, unit=" rows", mininterval=pace, disable=is_quiet) as bar:
        for x, (cell, known_at, time) in bar:
            y = None if cell is None else label(cell)
            answer, bounds = runner.step(x, y, _EARLIEST if label_time is None else known_at)
            if tally is not None and y is not None:
                delay = None if known_at is None else max(known_at - time, 0)
                tally.add(x, y, answer, bounds, delay, runner.card.n_scored)
    runner.finish()
    return runner.card
