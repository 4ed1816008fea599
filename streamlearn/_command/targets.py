"""Whether a target is a class or an amount, and its cells as labels."""

import functools
import re
from collections.abc import Callable
from typing import Any

from streamlearn._command import recipe, wording
from streamlearn._command.files import kinds
from streamlearn._command.files.readings import Kind, has_value
from streamlearn._command.files.table import Table, matches

MOST_CLASSES = 1000
_FEWEST_ROWS = 10  # for two values to be all that there are
_NAMED_AS_CLASS = re.compile(r"(?i)(.*[ _.-])?(label|class|category)")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def kind_of(table: Table, name: str, task: str | None) -> Kind:
    kind = kinds.kind_of(table, name, None)
    if kind is None:
        raise ValueError(f"the target {name!r} is blank in every row, so there is nothing to learn")
    if kind == "date":
        raise ValueError(f"the target {name!r} holds dates, but must be a class or a number")
    return "number" if task == "regression" and kind in ("text", "id") else kind


def are_classes(table: Table, name: str, kind: Kind | None, task: str | None) -> bool:
    """Text and truth values are, and so are 0 and 1, any two whole numbers, or those so named."""
    if task == "regression":
        return False
    cell = table.cell(name)
    n_cells, n_values, are_bits, are_whole = table.totals(
        "count(*)",
        f"count(DISTINCT {cell})",
        *(f"bool_and({matches(cell, f'{digits}([.,]0+)?')})" for digits in ("[01]", "-?[0-9]+")),
        where=has_value(cell),
    )
    are_two = are_bits or (are_whole and n_values == 2 and n_cells >= _FEWEST_ROWS)
    are_named = are_whole and n_values <= MOST_CLASSES and _NAMED_AS_CLASS.fullmatch(name)
    if kind in ("number", "clock") and not (task or are_two or are_named):
        return False
    if n_values > MOST_CLASSES:
        raise ValueError(
            f"the target {name!r} has {n_values:,} different values, too many for classes: name "
            "another with --target, or give --task regression if they are amounts"
        )
    return True


def labeller(model: Any, classifies: bool) -> Callable[[Any], Any]:
    """From a cell to its label, which is a class that the model knows if it is written like one."""
    if not classifies:
        return float
    known = {str(label): label for label in classes_of(model)}

    @functools.lru_cache(MOST_CLASSES)
    def label(cell: Any) -> Any:
        cell = tidied(cell)
        cell = known.get(str(cell), cell)
        return model._label_reader.one(cell)

    return label


def classes_of(model: Any) -> list[Any]:
    is_timed = recipe.time_of(model) is not None
    classes = model._state.targets.classes.names() if is_timed else model.predict_proba_one({})
    return sorted(classes, key=lambda label: (type(label) is str, label))


def tidied(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def default_label(text: str | None, kind: Kind | None, classifies: bool) -> Any:
    if text is None or kind in ("text", "id"):
        return text
    try:
        label = _TRUTHS[text.lower()] if kind == "boolean" else float(text)
    except (KeyError, ValueError):
        raise ValueError(
            f"--default is {wording.quoted(text)}, but the target's cells are "
            f"{'true or false' if kind == 'boolean' else 'numbers'}"
        ) from None
    return tidied(label) if classifies else float(label)
