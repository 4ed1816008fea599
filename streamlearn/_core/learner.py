"""The base of every learner: parameters in Python, and all that is learned in one state."""

import contextlib
import copy
import functools
import html
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from river import base

from streamlearn._core.fields import FORMAT_VERSION, Fields
from streamlearn._core.labels import LabelReader


class Learner(base.Estimator):
    """A river estimator whose copies, pickles and files all come from `_state.export()`.

    A subclass's `__init__` checks its arguments, stores them under their own names, and sets
    `_state` last. Parameters in `_mutable_attributes` may be set later, which calls
    `_configure`. The others are fixed, so that none can go stale in C.

    Attributes that our constructors set are built again in a copy. All others are the user's,
    and are copied as river would.
    """

    _state: Any
    _built: frozenset[str] = frozenset()  # the attributes that our constructors set
    # The library's own learners by "family.Class": all that a model file may ask for.
    _registry: ClassVar[dict[str, type["Learner"]]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not cls.__module__.startswith("streamlearn."):
            return
        if "__init__" in vars(cls):
            cls.__init__ = _noting_attributes(cls.__init__)  # type: ignore[method-assign]
        if not cls.__name__.startswith("_"):
            Learner._registry[_public_name(cls)] = cls

    def _configure(self) -> None:
        """Copy the mutable parameters into the state."""

    def _merge(self, models: list[Self]) -> None:
        """Take in what `models` learned, each of which began as a copy of this learner.

        Features are aligned by name. This learner may be new, and the others are left as they are.
        """
        raise NotImplementedError(f"{type(self).__name__} models cannot be merged")

    def _learned(self) -> dict[str, int]:
        """How many samples, features and classes it has met, under the words that suit it."""
        return {}

    @functools.cached_property
    def _label_reader(self) -> LabelReader:
        """It is no part of the state, so a copy starts from the classes that it can predict."""
        classes: Any = ()
        if isinstance(self, base.Classifier) and any(self._learned().values()):
            with contextlib.suppress(NotImplementedError):
                classes = self.predict_proba_one({})
        return LabelReader(classes)

    def _parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _parameter_names(_builder(type(self)))}

    def _users_attributes(self) -> dict[str, Any]:
        if not self._built:  # not one of ours, so there is no telling what its constructor sets
            return {}
        ours = self._built | {"_built", "_label_reader", *_parameter_names(_builder(type(self)))}
        return {name: value for name, value in vars(self).copy().items() if name not in ours}

    def __setattr__(self, name: str, value: Any) -> None:
        if "_state" not in self.__dict__ or name not in _parameter_names(type(self)):
            super().__setattr__(name, value)
            return
        if name not in self._mutable_attributes:
            raise AttributeError(
                f"{name} is fixed once the {type(self).__name__} is built: use clone() to change it"
            )
        if name in (parameters := self._parameters()):
            _builder(type(self))(**parameters | {name: value})  # the constructor holds the checks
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
        if not include_attributes:
            return super().clone(new_params)
        if not new_params:
            return copy.deepcopy(self)
        exported = self._state.export()
        try:
            clone = self._clone_with(new_params, exported)
        except _Misfit:
            raise ValueError(
                f"{' and '.join(self._misfits(new_params, exported))} cannot change while a "
                f"{type(self).__name__} keeps what it has learned: clone it without "
                "include_attributes, and learn again"
            ) from None
        kept = self._users_attributes().keys() - new_params.keys()
        vars(clone).update(copy.deepcopy({name: vars(self)[name] for name in kept}))
        return clone

    def _clone_with(self, new_params: dict[str, Any], exported: dict[str, Any]) -> Self:
        clone = super().clone(new_params)
        try:
            clone._state.restore(exported)
        except ValueError as error:
            raise _Misfit from error
        return clone

    def _misfits(self, new_params: dict[str, Any], exported: dict[str, Any]) -> list[str]:
        """The new parameters that do not fit the state even alone, or else all of them."""
        misfits = []
        for name, value in new_params.items():
            try:
                self._clone_with({name: value}, exported)
            except _Misfit:
                misfits.append(name)
            except (TypeError, ValueError):  # it is valid only beside the others
                continue
        return misfits or list(new_params)

    def __getstate__(self) -> dict[str, Any]:
        # What an inner learner has learned is part of this one's state, exported under one lock.
        parameters = {
            name: value.clone() if isinstance(value, Learner) else value
            for name, value in self._parameters().items()
        }
        stored = {"format": FORMAT_VERSION, "parameters": parameters, "state": self._state.export()}
        attributes = self._users_attributes()
        return stored | {"attributes": attributes} if attributes else stored

    def __setstate__(self, stored: dict[str, Any]) -> None:
        fields = Fields(stored, "model")
        version = check_format(fields)
        # Format 1 holds the arguments of a user's subclass, and none of its attributes.
        builder = type(self) if version == 1 else _builder(type(self))
        parameters, state = fields.raw("parameters"), fields.raw("state")
        if version < FORMAT_VERSION:
            # By name, since `persist` stands above this module and only old models need it.
            upgrades = importlib.import_module("streamlearn.persist._upgrades")
            old = upgrades.upgraded(_public_name(_builder(type(self))), parameters, state, version)
            parameters, state = old.parameters, old.state
        builder.__init__(self, **parameters)
        self._state.restore(state)
        vars(self).update(stored.get("attributes", {}))

    @property
    def _raw_memory_usage(self) -> int:
        return _size(self._state.export())

    def __sizeof__(self) -> int:
        """What river cannot reach when it walks through a pipeline or an ensemble to weigh it."""
        walk: Any = vars(base.Base)["_raw_memory_usage"].fget
        return object.__sizeof__(self) + max(self._raw_memory_usage - walk(vars(self)), 0)

    def _repr_html_(self) -> str:
        counts = self._learned()
        text = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        text = f"Learned so far: {text}" if any(counts.values()) else "Nothing learned yet"
        return f"<div>{super()._repr_html_()}<p>{html.escape(text)}</p></div>"


class _Misfit(Exception):
    """A state does not fit the parameters of the learner that was to take it."""


def _noting_attributes(init: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(init)
    def noting(self: Learner, *args: Any, **kwargs: Any) -> None:
        earlier = set(vars(self))
        init(self, *args, **kwargs)
        vars(self)["_built"] = self._built.union(vars(self).keys() - earlier)

    return noting


def _public_name(cls: type) -> str:
    return f"{cls.__module__.split('.')[1]}.{cls.__name__}"


@functools.cache
def _builder(cls: type[Learner]) -> type[Learner]:
    """The class whose constructor builds the state: for a user's subclass, ours that it extends."""
    return next((parent for parent in cls.__mro__ if parent in Learner._registry.values()), cls)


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
