"""River's steps that a model file holds without pickle: those that prepare text and columns."""

import collections
import inspect
from typing import Any

from river import compose, feature_extraction, preprocessing

from streamlearn._core.fields import Fields

STEPS: dict[str, type] = {
    f"{module.__name__.removeprefix('river.')}.{name}": getattr(module, name)
    for module, names in [
        (feature_extraction, ["BagOfWords", "TFIDF"]),
        (preprocessing, ["FeatureHasher"]),
        (compose, ["Discard", "FuncTransformer", "Prefixer", "Renamer", "Select", "Suffixer"]),
    ]
    for name in names
}
NAMES = {step: name for name, step in STEPS.items()}
_TAKE_KEYS = (compose.Discard, compose.Select)


def export(step: Any) -> dict[str, Any]:
    return {"parameters": _parameters(step), "state": _state(step)}


def _parameters(step: Any) -> dict[str, Any]:
    return {name: getattr(step, name) for name in inspect.signature(type(step)).parameters}


def _state(step: Any) -> dict[str, Any]:
    if type(step) is feature_extraction.TFIDF:
        counts = dict(step.dfs)
        return {"n": step.n, "words": list(counts), "counts": list(counts.values())}
    return {"seed": step._seed} if type(step) is preprocessing.FeatureHasher else {}


def is_as_built(step: Any) -> bool:
    """Whether its parameters say all: the user has added no attribute and no stage of text."""
    fresh = _built(type(step), _parameters(step))
    stages = [len(getattr(each, "processing_steps", ())) for each in (step, fresh)]
    return vars(step).keys() == vars(fresh).keys() and stages[0] == stages[1]


def restored(name: str, parameters: dict[str, Any], state: Fields) -> Any:
    step = _built(STEPS[name], parameters)
    if type(step) is feature_extraction.TFIDF:
        step.n, words, counts = state.integer("n"), state.names("words"), state.raw("counts")
        state.require(all(type(n) is int and n >= 0 for n in counts), "counts", "are not counts")
        step.dfs = collections.Counter(dict(zip(words, counts, strict=True)))
    elif type(step) is preprocessing.FeatureHasher:
        step._seed = state.integer("seed", 0, 2**32 - 1)
    return step


def _built(kind: type, parameters: dict[str, Any]) -> Any:
    return kind(*parameters["keys"]) if kind in _TAKE_KEYS else kind(**parameters)
