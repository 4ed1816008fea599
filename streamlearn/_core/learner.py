"""The base of every learner: parameters in Python, and all that is learned in one state."""

import functools
import inspect
import sys
from typing import Any, ClassVar, Self

import numpy as np
from river import base

from streamlearn._core.fields import FORMAT_VERSION, Fields


class Learner(base.Estimator):
    """A river estimator whose copies, pickles and files all come from `_state.export()`.

    A subclass's `__init__` checks its arguments, stores them under their own names, and sets
    `_state` last. Parameters in `_mutable_attributes` may be set later, which calls
    `_configure`. The others are fixed, so that none can go stale in C.
    """

    _state: Any
    # The library's own learners by "family.Class": all that a model file may ask for.
    _registry: ClassVar[dict[str, type["Learner"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        package, _, module = cls.__module__.partition(".")
        if package == "streamlearn" and not cls.__name__.startswith("_"):
            Learner._registry[f"{module.partition('.')[0]}.{cls.__name__}"] = cls

    def _configure(self) -> None:
        """Copy the mutable parameters into the state."""

    def _merge(self, models: list[Self]) -> None:
        """Take in what `models` learned, each of which began as a copy of this learner.

        Features are aligned by name. This learner may be new, and the others are left as they are.
        """
        raise NotImplementedError(f"{type(self).__name__} models cannot be merged")

    @classmethod
    def _migrated_parameters(cls, parameters: dict[str, Any], version: int) -> dict[str, Any]:
        """The arguments that build, today, the learner that an older format stored.

        Its state is converted by the state's own `load`, which sees `fields.version`.
        """
        return parameters

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _parameter_names(type(self))}

    def __setattr__(self, name: str, value: Any) -> None:
        if "_state" not in self.__dict__ or name not in _parameter_names(type(self)):
            super().__setattr__(name, value)
            return
        if name not in self._mutable_attributes:
            raise AttributeError(
                f"{name} is fixed once a {type(self).__name__} is built: use clone() to change it"
            )
        type(self)(**self._parameters() | {name: value})  # the constructor holds the checks
        super().__setattr__(name, value)
        self._configure()

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change mutable parameters and keep what was learned: all of them, or none."""
        base.Estimator.mutate(self.clone(), new_attrs)
        super().mutate(new_attrs)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A learner with the same parameters, and with `include_attributes` the same state."""
        clone = super().clone(new_params)
        if include_attributes:
            clone._state.restore(self._state.export())
        return clone

    def __getstate__(self) -> dict[str, Any]:
        # What an inner learner has learned is part of this one's state, exported under one lock.
        parameters = {
            name: value.clone() if isinstance(value, Learner) else value
            for name, value in self._parameters().items()
        }
        return {"format": FORMAT_VERSION, "parameters": parameters, "state": self._state.export()}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        fields = Fields(stored, "model")
        version = check_format(fields)
        type(self).__init__(self, **self._migrated_parameters(fields.raw("parameters"), version))
        self._state.restore(fields.raw("state"), version)

    @property
    def _raw_memory_usage(self) -> int:
        return _size(self._state.export())


def check_format(stored: Fields) -> int:
    if (version := stored.integer("format", 1)) > FORMAT_VERSION:
        raise ValueError(
            f"this model has format version {version}, from a newer streamlearn; this one reads "
            f"formats up to {FORMAT_VERSION}"
        )
    return version


@functools.cache
def _parameter_names(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def _size(exported: Any) -> int:
    if isinstance(exported, np.ndarray):
        return exported.nbytes
    parts = exported.values() if isinstance(exported, dict) else ()
    return sys.getsizeof(exported) + sum(map(_size, exported if type(exported) is list else parts))
