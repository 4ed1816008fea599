"""What the checks of rows and of sentences share."""

import copy
import math
import pickle
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Check = Callable[[Any], None]


def learn(model: Any, samples: list[tuple[Any, Any]]) -> Any:
    for x, y in samples:
        model.learn_one(*((x, y) if model._supervised else (x,)))
    return model


def same(a: Any, b: Any, tolerance: float = 0.0) -> bool:
    """Whether two answers or exported states agree. NaN agrees with nothing in an answer."""
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(same(a[key], b[key], tolerance) for key in a)
    if isinstance(a, np.ndarray):
        return a.shape == b.shape and a.tobytes() == b.tobytes()
    if isinstance(a, float):
        return math.isfinite(a) and math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return bool(a == b)


def snapshot(model: Any) -> Any:
    return model.__getstate__()["state"]


def require(condition: Any, promise: str) -> None:
    if not condition:
        raise AssertionError(promise)


def require_refusal(model: Any, error: type[Exception], words: list[str], call: Any) -> None:
    before = snapshot(model)
    try:
        call()
    except error as raised:
        require(all(word in str(raised) for word in words), f"{raised!r} should mention {words}")
    else:
        raise AssertionError(f"expected a {error.__name__} that mentions {words}")
    require(same(snapshot(model), before), "a refused call must leave the model as it was")


def require_exact_resume(model: Any, samples: list[tuple[Any, Any]], copied_at: int) -> None:
    learn(model, samples[:copied_at])
    copies = [
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        model.clone(include_attributes=True),
    ]
    expected = snapshot(learn(model, samples[copied_at:]))
    for twin in copies:
        resumed = snapshot(learn(twin, samples[copied_at:]))
        require(same(resumed, expected), "a copy must resume exactly")
