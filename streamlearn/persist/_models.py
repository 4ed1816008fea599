"""What a manifest says of its model: a learner, steps that are models themselves, or a pickle."""

import pickle
from typing import Any

import numpy as np
from numpy.typing import NDArray
from river import compose

from streamlearn._core.fields import Fields
from streamlearn._core.learner import Learner
from streamlearn.persist import _archive, _classes, _river_steps
from streamlearn.persist._values import Decoder, Encoder

# River's ways of joining steps, and the attribute in which each keeps them by name.
_JOINS = {compose.Pipeline: "steps", compose.TransformerUnion: "transformers"}
_JOINS_BY_NAME = {f"compose.{join.__name__}": join for join in _JOINS}
_PARTS = ("parameters", "state")
_PICKLE_PROTOCOL = 5


def taken_apart(model: Any, allow_pickle: bool) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """The manifest's entries, and the arrays. Pickle is used only for what would else be lost."""
    encoder = Encoder()
    try:
        if not (allow_pickle and _has_users_attributes(model)):
            return _describe(model, "the model", encoder, set()), encoder.arrays
    except _classes.Unstorable:
        if not allow_pickle:
            raise
    encoder, pickled = Encoder(), pickle.dumps(model, _PICKLE_PROTOCOL)
    return {"pickle": encoder.encode(np.frombuffer(pickled, np.uint8), "pickle")}, encoder.arrays


def _steps(model: Any) -> dict[Any, Any]:
    return getattr(model, _JOINS[type(model)]) if type(model) in _JOINS else {}


def _is_learner(model: Any) -> bool:
    return issubclass(type(model), Learner)  # isinstance is true of a pipeline that ends in one


def _has_users_attributes(model: Any) -> bool:
    if _is_learner(model):
        return bool(model._users_attributes())
    return any(map(_has_users_attributes, _steps(model).values()))


def _describe(model: Any, place: str, encoder: Encoder, seen: set[int]) -> dict[str, Any]:
    if id(model) in seen:
        raise _classes.Unstorable(f"{place} is also an earlier step: use allow_pickle=True")
    seen.add(id(model))
    if type(model) in _JOINS:
        steps = [
            {"name": encoder.encode_whole(name, place)}
            | _describe(step, f"the step {name!r} of the {type(model).__name__}", encoder, seen)
            for name, step in _steps(model).items()
        ]
        return {"class": f"compose.{type(model).__name__}", "steps": steps}
    if _is_learner(model):
        name, stored = _classes.name_of(model, place), model.__getstate__()
    elif type(model) in _river_steps.NAMES and _river_steps.is_as_built(model):
        name, stored = _river_steps.NAMES[type(model)], _river_steps.export(model)
    else:
        raise _classes.unstorable(model, place)
    return {"class": name} | {part: encoder.encode_whole(stored[part], part) for part in _PARTS}


def put_together(archive: _archive.Archive, allow_pickle: bool) -> Any:
    manifest, decoder = Fields(archive.manifest, "manifest"), Decoder(archive.array)
    with _archive.as_damage("its contents are not those of a model"):
        if "pickle" not in archive.manifest:
            return _build(manifest, manifest.raw("format"), decoder)
        pickled = memoryview(decoder.decode(manifest.raw("pickle")))
    if not allow_pickle:
        raise ValueError(
            "it holds a pickle, and opening that runs code: if you trust the file, give load "
            "allow_pickle=True"
        )
    return pickle.loads(pickled)


def _build(described: Fields, version: int, decoder: Decoder) -> Any:
    if (name := described.raw("class")) in _JOINS_BY_NAME:
        model = _JOINS_BY_NAME[name]()
        for entry in described.raw("steps"):
            step = Fields(entry, "step")
            _steps(model)[decoder.decode(step.raw("name"))] = _build(step, version, decoder)
        return model
    stored = {part: decoder.decode(described.raw(part)) for part in _PARTS}
    if name in _river_steps.STEPS:
        return _river_steps.restored(name, stored["parameters"], Fields(stored["state"]))
    learner = _classes.learner_named(name)
    model = learner.__new__(learner)
    model.__setstate__(stored | {"format": version})
    return model
