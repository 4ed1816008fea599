"""What a linear model asks of its solver between rows."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn.linear_model._solvers.solver import Solver
from streamlearn.optim._batch import Array
from streamlearn.optim._wide import Indices
from streamlearn.penalties import Penalty


class Copy(NamedTuple):
    """A solver, and the position in another model of each of its slots (or -1) and outputs."""

    solver: Any
    slots: Indices
    outputs: Indices


def positive_class(classes: Sequence[Any]) -> int:
    """Of up to two classes, the position of the greater, or else of the later."""
    try:
        return classes.index(max(classes))
    except TypeError:
        return len(classes) - 1


class BaseSolver(Solver):
    """Each method either completes, or leaves a state from which `refresh` carries on."""

    correlations: dict[str, Any]  # what the penalty learns its tree or its graph from

    @property
    def width(self) -> int:
        return self.features.width

    @property
    def most_outputs(self) -> int:
        return self.outputs.width

    @property
    def memory(self) -> float:
        """The forgetting in force."""
        return self.forgetting

    def layout_for(self, n_outputs: int) -> tuple[bool, int, int]:
        """What `binary`, `positive` and `n_columns` are for so many outputs."""
        if not self.exclusive or n_outputs > 2:
            return False, 0, n_outputs
        classes: list[Hashable] = [self.outputs.name(k) for k in range(n_outputs)]
        return True, positive_class(classes) if classes else 0, min(n_outputs, 1)

    def set_layout(self, n_outputs: int) -> None:
        """For a new solver."""
        self.binary, self.positive, self.n_columns = self.layout_for(n_outputs)
        self.n_outputs = n_outputs
        self.loss = self.settings.new_loss(self.exclusive and not self.binary)

    def after_load(self, fields: Fields) -> int:
        binary, _, n_columns = self.layout_for(self.n_outputs)
        fits = (binary, n_columns) == (self.binary, self.n_columns)
        fields.require(fits and self.positive < max(self.n_outputs, 1), "binary", "does not fit")
        if self.exclusive:
            self.loss = self.settings.new_loss(not binary)
        return 0

    def signs(self) -> Array:
        """What each of up to two classes has of the one column."""
        return np.array([-1.0, 1.0] if self.positive else [1.0, -1.0])[: self.n_outputs]

    def by_output(self, columns: Array) -> Array:
        """Two classes share their column's odds evenly."""
        return columns * self.signs() / 2 if self.binary else columns

    def by_column(self, outputs: Array) -> Array:
        """The inverse of `by_output`."""
        return 2 * outputs[..., self.positive, None] if self.binary else outputs

    def with_outputs(self, n_outputs: int) -> Self:
        """This solver or its successor, once more outputs have their names."""
        raise NotImplementedError

    def prepare(self, y: Array, n_entries: int, scores: Array) -> None:
        """Make room for a row. An infinite target is one that may or may not count as missing."""

    def set_correlations(self, correlations: dict[str, Any]) -> None:
        raise NotImplementedError

    def merged(self, copies: Sequence[Copy], n_outputs: int) -> Self:
        """A solver with all that copies of this one have learned. They may all be used up.

        This one has the whole model's indexes, which have all the names already.
        """
        raise NotImplementedError

    def coefficients(self) -> tuple[Array, Array]:
        """In raw units: the weights, slots by outputs, and the intercepts."""
        raise NotImplementedError

    def set_coefficients(self, weights: Array, intercepts: Array, gradient: Array) -> None:
        """Move to an optimum found elsewhere, at which the mean loss has this gradient."""
        raise NotImplementedError

    def set_moments(self, total: float, sums: Array) -> None:
        """Take the features' scales from the whole data, given as by `Standardizer.sums`."""
        raise NotImplementedError

    def fills(self) -> Array:
        """What each feature counts as when it is missing."""
        raise NotImplementedError

    def units(self) -> tuple[Array, Array, Array]:
        """Each feature's mean and deviation, and what the penalty multiplies its raw weight by."""
        raise NotImplementedError

    def fixed_penalty(self) -> Penalty:
        """The penalty, with the strengths now in force."""
        raise NotImplementedError
