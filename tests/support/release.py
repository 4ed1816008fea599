"""The library's public names and their arguments, now and as they were released.

`python -m tests.support.release` records those of the current version, unless they are recorded.
"""

import functools
import importlib
import inspect
import json
from pathlib import Path

import streamlearn

RELEASES = Path(__file__).parents[1] / "releases"


def arguments(value):
    """Each argument as "name kind", with "=" if it has a default. None if it takes no call."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        f"{p.name} {p.kind.name.lower()}{' =' * (p.default is not p.empty)}" for p in parameters
    ]


def _members(cls):
    """What a class of ours offers, without what only river or Python gives it."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("streamlearn")]
    return sorted({name for base in ours for name in vars(base) if not name.startswith("_")})


def public_names():
    names = {name: arguments(getattr(streamlearn, name)) for name in streamlearn.__all__}
    for part in streamlearn._SUBMODULES:
        module = importlib.import_module(f"streamlearn.{part}")
        for name in module.__all__:
            value = getattr(module, name)
            names[f"{part}.{name}"] = arguments(value)
            for member in _members(value) if inspect.isclass(value) else ():
                names[f"{part}.{name}.{member}"] = arguments(getattr(value, member))
    return names


@functools.cache
def released_names(version="0.1.0"):
    return json.loads((RELEASES / f"{version}.json").read_text("utf-8"))


if __name__ == "__main__" and not (path := RELEASES / f"{streamlearn.__version__}.json").exists():
    lines = [f"{json.dumps(name)}: {json.dumps(taken)}" for name, taken in public_names().items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
