"""The base of all penalties, and their sums."""

import copy
import dataclasses
import functools
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from river import base

from streamlearn._core import params
from streamlearn.penalties._operator import Operator
from streamlearn.penalties._term import PythonTerm, Term

Names = Sequence[Hashable]
AXES = ("inputs", "outputs")


@dataclasses.dataclass(frozen=True)
class Layout:
    """The names of the weights' rows and columns, and what the stream has shown of them.

    With `joint`, the outputs serve one decision, as classes do, so a group of inputs is kept or
    dropped for all of them at once. `correlations` maps an axis to names and their matrix.
    """

    inputs: Names
    outputs: Names
    joint: bool = False
    correlations: Mapping[str, tuple[Names, NDArray[np.float64]]] = dataclasses.field(
        default_factory=dict
    )

    def positions(self, axis: str) -> dict[Hashable, int]:
        return {name: i for i, name in enumerate(getattr(self, axis))}

    def narrowed(self, rows: Sequence[int], columns: Sequence[int]) -> "Layout":
        inputs, outputs = [self.inputs[j] for j in rows], [self.outputs[k] for k in columns]
        return dataclasses.replace(self, inputs=inputs, outputs=outputs)

    def correlation(self, axis: str) -> tuple[Names, NDArray[np.float64]]:
        return self.correlations.get(axis, ((), np.zeros((0, 0))))


class Penalty(base.Base):
    """A convex function of the weights, times a strength `alpha`. Penalties add with `+`.

    With `alpha=None` the model picks the strength from the stream. To make a new penalty,
    subclass this one and write `unit_value` and `unit_prox`: every solver can then use it, alone
    or in a sum.

    Examples
    --------
    >>> import numpy as np
    >>> from streamlearn import penalties
    >>> class Positive(penalties.Penalty):
    ...     "The lasso, with no negative weights."
    ...     def unit_value(self, weights, inputs, outputs):
    ...         return weights.sum()
    ...     def unit_prox(self, weights, step, inputs, outputs):
    ...         return np.maximum(weights - step, 0)
    >>> (Positive(1.0) + penalties.L2(1.0)).prox([3.0, -3.0]).round(6)
    array([1., 0.])
    """

    # The library's own penalties by class name: all that a model file may ask for.
    _registry: ClassVar[dict[str, type["Penalty"]]] = {}
    _is_constraint: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("streamlearn.") and not cls.__name__.startswith("_"):
            Penalty._registry[cls.__name__] = cls

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = None if alpha is None else params.real("alpha", alpha, 0, 1e100)

    def unit_value(self, weights: NDArray[np.float64], inputs: Names, outputs: Names) -> float:
        """The penalty at `alpha=1`, for an array of inputs by outputs with these names."""
        return self._at(1.0).value(weights, inputs, outputs)

    def unit_prox(
        self, weights: NDArray[np.float64], step: float, inputs: Names, outputs: Names
    ) -> NDArray[np.float64]:
        """The `w` that minimises `‖w - weights‖² / 2 + step * unit_value(w)`."""
        return self._at(1.0).prox(weights, step, inputs, outputs)

    def value(
        self, weights: ArrayLike, inputs: Names | None = None, outputs: Names | None = None
    ) -> float:
        """The penalty of a vector, or of an array of inputs by outputs. Names default to 0, 1..."""
        matrix, operator = self._prepare(weights, inputs, outputs)
        return operator.value(matrix)

    def prox(
        self,
        weights: ArrayLike,
        step: float = 1.0,
        inputs: Names | None = None,
        outputs: Names | None = None,
    ) -> NDArray[np.float64]:
        """The `w` that minimises `‖w - weights‖² / 2 + step * value(w)`."""
        matrix, operator = self._prepare(weights, inputs, outputs)
        if step := params.real("step", step):
            tolerance = 1e-13 * np.abs(matrix).max(initial=0) / step
            start, steps = matrix.copy(), np.full(len(matrix), step)
            for _ in range(1000):  # in rounds, so that Ctrl-C is heard
                matrix[:] = start
                if operator.prox(matrix, steps, 50, tolerance) <= tolerance:
                    break
        return matrix.reshape(np.shape(weights)) + 0.0

    def _prepare(
        self, weights: ArrayLike, inputs: Names | None, outputs: Names | None
    ) -> tuple[NDArray[np.float64], Operator]:
        if self._automatic or self._learned_axes:
            raise ValueError("outside a model, a penalty needs its alpha and its tree or edges")
        matrix = np.array(weights, np.float64, order="C")
        if matrix.ndim not in (1, 2) or not np.isfinite(matrix).all():
            raise ValueError("weights must be a finite vector, or a matrix of inputs by outputs")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        layout = Layout(
            range(matrix.shape[0]) if inputs is None else list(inputs),
            range(matrix.shape[1]) if outputs is None else list(outputs),
        )
        if (len(layout.inputs), len(layout.outputs)) != matrix.shape:
            raise ValueError(f"the names do not fit weights of shape {matrix.shape}")
        return matrix, self._bind(layout)

    def __add__(self, other: "Penalty") -> "Sum":
        return Sum([self, other]) if isinstance(other, Penalty) else NotImplemented

    def __radd__(self, other: int) -> Self:
        return self if other == 0 else NotImplemented  # for sum()

    def _term(self, layout: Layout) -> Term:
        """The kernel. A penalty with a compiled one overrides this, not the `unit_` methods."""
        if type(self).unit_prox is Penalty.unit_prox or type(self).unit_value is Penalty.unit_value:
            raise ValueError(f"{type(self).__name__} must define unit_value and unit_prox")
        names: dict[str, Any] = {"inputs": layout.inputs, "outputs": layout.outputs}
        return PythonTerm(
            functools.partial(self.unit_value, **names), functools.partial(self.unit_prox, **names)
        )

    def _noise_level(self, layout: Layout) -> float:
        """About the least alpha that zeroes a gradient of independent standard normals."""
        return math.sqrt(2 * math.log(2 + len(layout.inputs) * len(layout.outputs)))

    def _check_names(self, axis: str, names: Names) -> None:
        """Raise now whatever binding to these new names would raise."""

    @property
    def _parts(self) -> list["Penalty"]:
        return [self]

    @property
    def _automatic(self) -> bool:
        return any(part.alpha is None for part in self._parts)

    @property
    def _learned_axes(self) -> set[str]:
        """The axes whose correlations the model must supply."""
        return set()

    def _at(self, alpha: float | None) -> Self:
        changed = copy.copy(self)
        changed.alpha = alpha
        return changed

    def _filled(self, alpha: float) -> "Penalty":
        """The same, with this strength wherever none was given."""
        return Sum([part._at(alpha) if part.alpha is None else part for part in self._parts])

    def _fixed(self, layout: Layout, automatic: float, scale: float = 1.0) -> "Penalty":
        """The same, with the strengths that `Operator.set_strengths` would give it."""
        parts = [p._filled(automatic * p._noise_level(layout))._parts[0] for p in self._parts]
        return Sum([part._at(scale * (part.alpha or 0)) for part in parts])

    def _bind(self, layout: Layout) -> Operator:
        terms = []
        for part in self._parts:
            terms.append(term := part._term(layout))
            term.given = part.alpha
            term.noise_level = part._noise_level(layout)
        return Operator(terms, len(layout.inputs), len(layout.outputs))


class Sum(Penalty):
    """Several penalties at once, as `+` makes them. With no `terms` there is no penalty.

    Examples
    --------
    >>> from streamlearn.penalties import L1, L2
    >>> (L1(1.0) + L2(1.0)).value([1.0, -2.0])
    5.5
    """

    def __init__(self, terms: Sequence[Penalty] = ()) -> None:
        if not isinstance(terms, Sequence) or not all(isinstance(t, Penalty) for t in terms):
            raise ValueError(f"terms must be a list of penalties, not {terms!r}")
        self.terms = [part for term in terms for part in term._parts]

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms)) or "Sum()"

    def _check_names(self, axis: str, names: Names) -> None:
        for part in self.terms:
            part._check_names(axis, names)

    @property
    def _parts(self) -> list[Penalty]:
        return self.terms

    @property
    def _learned_axes(self) -> set[str]:
        return {axis for part in self.terms for axis in part._learned_axes}


def checked(penalty: Any) -> Penalty | None:
    """A model's `penalty` argument."""
    if penalty is not None and not isinstance(penalty, Penalty):
        raise ValueError(
            "penalty must be None or come from streamlearn.penalties, such as L1(0.01), "
            f"not {penalty!r}"
        )
    return penalty


def is_name(name: Any) -> bool:
    try:
        hash(name)
    except TypeError:
        return False
    return True
