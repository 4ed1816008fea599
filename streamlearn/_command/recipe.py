"""What the command remembers in a model's file: its target, and how its columns are read."""

import os
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from river import base

from streamlearn._command.files.readings import Kind
from streamlearn._core.features import FeatureIndex
from streamlearn.events import EventClassifier, EventRegressor

_KINDS_OF_ROLES: dict[str, Kind] = {"date": "date", "text": "text"}
_KINDS_OF_ROLES |= dict.fromkeys(["category", "entity", "unique id"], "id")


@dataclass
class Recipe:
    """An input's kind is None while all its cells have been blank.

    A model from Python has no `target_kind`, and its inputs' kinds are those that it shows.
    """

    target: str | None = None
    target_kind: Kind | None = None
    label_time: str | None = None
    inputs: dict[str, Kind | None] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)  # inputs that become one feature a word
    left_out: dict[str, str] = field(default_factory=dict)  # and why
    missing: list[str] = field(default_factory=list)
    styles: dict[str, str] = field(default_factory=dict)
    date_format: str | None = None
    last_time: float | None = None  # of the rows learned, in Unix seconds


def time_of(model: Any) -> Any:
    """The time column of an event model, and None for any other."""
    return model.time if type(model) in (EventClassifier, EventRegressor) else None


def classifies(model: Any) -> bool:
    return isinstance(model, base.Classifier)


def save(model: Any, recipe: Recipe, path: str) -> None:
    from streamlearn.persist import _files  # slow to import, and a replay may not need it

    try:
        _files.write(model, path, notes={"command": asdict(recipe)})
    except OSError as error:
        kept = "was left as it was" if os.path.exists(path) else "was not written"
        raise OSError(
            f"the model cannot be saved, so {path} {kept}: {error.strerror or error}"
        ) from None


def load(path: str) -> tuple[Any, Recipe]:
    from streamlearn.persist import _files

    model, notes = _files.read(path)
    if not isinstance(model, base.Classifier | base.Regressor):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a classifier or a regressor")
    if not notes:
        return model, Recipe()
    try:
        recipe = Recipe(**notes["command"])
        if not {*recipe.inputs.values(), recipe.target_kind} <= {*get_args(Kind), None}:
            raise TypeError
    except (TypeError, KeyError, AttributeError):
        raise ValueError(f"{path} has notes on its columns that this version cannot read") from None
    return model, recipe


def inputs_known_to(model: Any, names: list[str]) -> dict[str, Kind | None]:
    """For a model from Python: its columns, or all of `names` if it cannot tell."""
    known: dict[str, Kind | None] = {}
    state = vars(model).get("_state")
    features = getattr(getattr(state, "source", state), "features", None)  # the neighbours' source
    if time_of(model) is not None:
        known = {n: _KINDS_OF_ROLES.get(role, "number") for n, role in model.column_roles.items()}
        del known[model.time]
    elif isinstance(features, FeatureIndex):
        features.check_frame([*names])
        for name in names:
            values = features.values_of(name)
            if values or features.has_held_numbers(name):
                known[name] = "id" if any(isinstance(value, str) for value in values) else None
    return known or dict.fromkeys(names)
