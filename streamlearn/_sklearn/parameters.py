"""The parameters of a river estimator and of its parts, under scikit-learn's `part__name`."""

import inspect
from typing import Any

from river import base, compose


def nested_parameters(model: Any) -> dict[str, Any]:
    found = {}
    for name, value in _own_parameters(model).items():
        found[name] = value
        found |= {f"{name}__{inner}": item for inner, item in nested_parameters(value).items()}
    return found


def with_parameters(model: Any, changes: dict[str, Any]) -> Any:
    """A new estimator, which has learned nothing. A part's changes are checked together."""
    own, new = _own_parameters(model), {}
    inner: dict[str, dict[str, Any]] = {}
    for path, value in changes.items():
        name, _, rest = path.partition("__")
        if name not in own:
            known = ", ".join(own) or "none"
            raise ValueError(f"{type(model).__name__} has no parameter {name!r}: it has {known}")
        if rest:
            inner.setdefault(name, {})[rest] = value
        else:
            new[name] = value
    for name, part_changes in inner.items():
        new[name] = with_parameters(new.get(name, own[name]), part_changes)
    return model.clone(new)


def _own_parameters(model: Any) -> dict[str, Any]:
    if issubclass(type(model), compose.Pipeline):
        return dict(model.steps)
    if issubclass(type(model), compose.TransformerUnion):
        return dict(model.transformers)
    if not isinstance(model, base.Base):
        return {}
    return {
        name: getattr(model, name)
        for name, parameter in inspect.signature(type(model)).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
