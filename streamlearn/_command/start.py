"""A new model and its recipe, from a file and the options of `replay`."""

import argparse
import re
from typing import Any

from streamlearn._command import targets, wording
from streamlearn._command.files import kinds
from streamlearn._command.files.readings import Kind
from streamlearn._command.files.table import Table, matches
from streamlearn._command.recipe import Recipe
from streamlearn.events import EventClassifier, EventRegressor, _cells

_FEWEST_ROWS = 20  # to tell an id from a category
NAMED_AS_ID = re.compile(r"(?i:(^|[ _.-])(id|index)$)|[a-z]I[dD]$")


def recipe_for(table: Table, options: argparse.Namespace) -> Recipe:
    _check(options)
    recipe = Recipe(options.target, label_time=options.label_time, date_format=options.date_format)
    recipe.left_out = dict.fromkeys(table.unnamed, "it has no name")
    recipe.left_out |= dict.fromkeys(options.drop, "by --drop")
    named: dict[str, Kind] = dict.fromkeys(options.entities, "id")
    named |= dict.fromkeys(options.text, "text")
    for name in table.names:
        if name in (options.target, options.time, options.label_time, *named):
            recipe.left_out.pop(name, None)
        if name not in (options.target, options.time, options.label_time, *recipe.left_out):
            recipe.inputs[name] = named.get(name) or kinds.kind_of(table, name, recipe.date_format)
    if options.time is None:
        _suit_neighbours(table, recipe, options)
        if not recipe.inputs:
            raise ValueError(
                f"no column is left to predict {options.target!r} from: the file has "
                f"{wording.listed(table.names)}"
            )
    recipe.target_kind = targets.kind_of(table, options.target, options.task)
    return recipe


def _check(options: argparse.Namespace) -> None:
    if options.time is None:
        for flag in "label_time", "wait", "default":
            if getattr(options, flag) is not None:
                raise ValueError(f"--{flag.replace('_', '-')} needs --time, the rows' own times")
    if options.default is not None and options.wait is None:
        raise ValueError("--default is the label of a row whose wait is over, so give --wait too")
    if options.label_time == options.time:
        options.label_time = None
    named = [options.target, options.time, options.label_time]
    named += [*{*options.entities}, *{*options.text}, *{*options.drop}]
    if twice := [name for name in named if name is not None and named.count(name) > 1]:
        raise ValueError(f"column {twice[0]!r} is named by two options, and can have only one role")


def _suit_neighbours(table: Table, recipe: Recipe, options: argparse.Namespace) -> None:
    """The event model tells ids, categories and free text apart. For the neighbours, we do."""
    for name, kind in list(recipe.inputs.items()):
        is_coded = kind == "number" and NAMED_AS_ID.search(name) and _is_whole(table, name)
        if name in options.entities or not (is_coded or kind in ("text", "id")):
            continue
        cell = table.cell(name)
        n_cells, n_values = table.totals(f"count({cell})", f"count(DISTINCT {cell})")
        if name in options.text or (_is_prose(table, name) and 2 * n_values > n_cells):
            recipe.words.append(name)
        elif n_values == n_cells >= _FEWEST_ROWS:
            del recipe.inputs[name]
            recipe.left_out[name] = "an id that never repeats"
        elif is_coded:
            recipe.inputs[name] = "id"


def _is_whole(table: Table, name: str) -> bool:
    return not table.first("1", where=f"NOT {matches(table.cell(name), '[0-9]+([.]0)?')}")


def _is_prose(table: Table, name: str) -> bool:
    return table.totals(f"avg(len(string_split({table.cell(name)}, ' '))) >= 3")[0] is True


def model_for(
    table: Table, recipe: Recipe, options: argparse.Namespace, classifies: bool, order: str | None
) -> Any:
    settings = {"seed": options.seed}
    if not classifies:
        settings["confidence_level"] = options.confidence
    if options.time is None:
        from streamlearn.metric_learning import AdaptiveKNNClassifier, AdaptiveKNNRegressor

        codes = [
            name
            for name, kind in recipe.inputs.items()
            if kind in ("id", "text") and name not in recipe.words
        ]
        neighbours = AdaptiveKNNClassifier if classifies else AdaptiveKNNRegressor
        return neighbours(nominal_attributes=codes or "auto", **settings)
    entities = [name for name, kind in recipe.inputs.items() if kind == "id"]
    text = list(dict.fromkeys(options.text))
    for name, kind in recipe.inputs.items():
        if kind == "text" and name not in text and _begins_misleadingly(table, name, order):
            (text if _is_prose(table, name) else entities).append(name)
    return (EventClassifier if classifies else EventRegressor)(
        options.time,
        entities=entities or None,
        text=text or None,
        wait=options.wait,
        default=targets.default_label(options.default, recipe.target_kind, classifies),
        **settings,
    )


def _begins_misleadingly(table: Table, name: str, order: str | None) -> bool:
    """Whether the model, which meets a cell at a time, would take this text for another kind."""
    cell = table.cell(name)
    is_telling = f"NOT {matches(cell, '[0-9]+')}"
    if not table.first("1", where=f"{is_telling} AND {matches(cell, '(?s)[-+$€£]*[0-9].*')}"):
        return False
    (first,) = table.totals(f"arg_min({cell}, ({order}))", where=is_telling)
    try:
        return _cells.interpret(first, name, 0)[0] == _cells.DATE
    except TypeError:
        return True
