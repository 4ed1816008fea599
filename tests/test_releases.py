"""A program written against a release keeps working."""

import functools

import pytest

import streamlearn
from tests.support.release import RELEASES, arguments, released_names


def broken_calls(then, now):
    """The ways in which a call that fitted the arguments `then` may not fit those of `now`."""
    then, now = ([argument.split() for argument in taken] for taken in (then, now))
    current = {name: (at, kind, default) for at, (name, kind, *default) in enumerate(now)}
    for at, (name, kind, *default) in enumerate(then):
        if name not in current:
            yield f"{name} is gone"
        elif kind.startswith("positional") and current[name][:2] != (at, kind):
            yield f"{name} has moved"
        elif default and not current[name][2]:
            yield f"{name} has lost its default"
    for name, kind, *default in now:
        if not (default or kind.startswith("var") or name in [old for old, *_ in then]):
            yield f"{name} is new and has no default"


@pytest.mark.parametrize("version", sorted(path.stem for path in RELEASES.glob("*.json")))
def test_released_names_and_arguments_remain(version):
    faults = []
    for name, then in released_names(version).items():
        now = arguments(functools.reduce(getattr, name.split("."), streamlearn))
        faults += [f"{name}: {fault}" for fault in broken_calls(then or [], now or []) if then]
    assert not faults


def test_each_kind_of_break_is_found():
    def released(a, b=1, *, c=2): ...
    def longer(a, b=1, d=3, *, e=4, c=2): ...
    def broken(b, a, d, *, c): ...

    assert not list(broken_calls(arguments(released), arguments(longer)))
    assert list(broken_calls(arguments(released), arguments(broken))) == [
        "a has moved",
        "b has moved",
        "c has lost its default",
        "d is new and has no default",
    ]
