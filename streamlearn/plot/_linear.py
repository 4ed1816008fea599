"""Pictures of linear and additive models."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from streamlearn.plot._axes import axes

MOST_LABELS = 60


def _by_output(weights: dict[Any, Any]) -> dict[Any, dict[Hashable, float]]:
    nested = any(isinstance(inner, dict) for inner in weights.values())
    return weights if nested else {"": weights}


def _units(model: Any) -> dict[Hashable, float]:
    """Each feature's deviation, which makes weights in different units comparable."""

    def read(solver: Any) -> dict[Hashable, float]:
        if not (solver.width and solver.n_outputs):
            return {}
        deviations = solver.units()[1][solver.features.slots()]
        return dict(zip(solver.features.names(), deviations.tolist(), strict=True))

    return model._state.visit(read)


def path(model: Any, alphas: Iterable[float] | None = None, ax: Any = None) -> Any:
    """A regressor's weights as the penalty weakens, by default from `alpha_max` to a hundredth.

    With several targets, a feature's line is the norm of its weights. The first eight features to
    enter are named. Returns the axes.
    """
    if alphas is None:
        if not 0 < (top := model.alpha_max) < math.inf:
            raise ValueError(f"give alphas: this model's alpha_max is {top}")
        alphas = np.geomspace(top, top / 100, 30).tolist()
    strengths, units = sorted(alphas, reverse=True), _units(model)
    steps = [list(_by_output(weights).values()) for weights in model.path(strengths)]
    entered = dict.fromkeys(name for step in steps for column in step for name in column)
    ax = axes(ax, size=(7, 4))
    for rank, name in enumerate(entered):
        table = units[name] * np.array([[column.get(name, 0) for column in s] for s in steps])
        line = table[:, 0] if table.shape[1] == 1 else np.linalg.norm(table, axis=1)
        style = {"label": str(name)} if rank < 8 else {"color": "0.75", "lw": 0.7, "zorder": 1}
        ax.plot(strengths, line, **style)
    measure = "weight" if all(len(step) == 1 for step in steps) else "norm of the weights"
    ax.set(xscale="log", xlabel="alpha", ylabel=f"{measure} per deviation")
    ax.xaxis.set_inverted(True)
    if entered:
        ax.legend(frameon=False, fontsize="small")
    return ax


def weights(model: Any, n_features: int = 40, ax: Any = None) -> Any:
    """The strongest features' weights, by input and output. Zeros are blank. Returns the axes."""
    columns, units = _by_output(model.weights), _units(model)
    names = [name for name in units if any(name in column for column in columns.values())]
    table = np.array(
        [[units[name] * column.get(name, 0) for column in columns.values()] for name in names]
    ).reshape(len(names), len(columns))
    kept = np.sort(np.argsort(-np.linalg.norm(table, axis=1))[:n_features])
    size = min(3.5 + 0.2 * len(columns), 11), min(2 + 0.17 * len(kept), 11)
    ax = axes(ax, size=size)
    if not len(kept):
        ax.set(title="Every weight is zero", xticks=[], yticks=[])
        return ax
    reach = np.abs(table).max()
    shown = np.ma.masked_equal(table[kept], 0)
    image = ax.imshow(
        shown, cmap="coolwarm", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, label="weight per deviation")
    if len(kept) <= MOST_LABELS:
        ax.set_yticks(range(len(kept)), [str(names[j]) for j in kept], fontsize="small")
    if len(columns) <= MOST_LABELS:
        ax.set_xticks(range(len(columns)), list(map(str, columns)), rotation=90, fontsize="small")
    return ax


def curves(model: Any, features: Sequence[Hashable] | None = None, ax: Any = None) -> Any:
    """An additive model's curves, on one vertical scale: by default the twelve strongest.

    `ax` holds one set of axes for each feature. Returns those axes.
    """
    ends = model._state.visit(lambda solver: solver.ends())
    names = list(ends if features is None else features)
    shares = np.linspace(0, 1, 200)
    grids = {name: np.interp(shares, (0, 1), ends.get(name, (0, 1))) for name in names}
    heights = {name: model.component(name, grid) for name, grid in grids.items()}
    if features is None:
        strongest = sorted(names, key=lambda name: -heights[name].std())[:12]
        names = [name for name in names if name in strongest]
    if not names:
        raise ValueError("the model has selected no features, so there are no curves to draw")
    rows = math.ceil(len(names) / 4)
    columns = math.ceil(len(names) / rows)
    panels = np.ravel(axes(ax, rows, columns, (2.6 * columns, 2.2 * rows)))
    if len(panels) < len(names):
        raise ValueError(f"ax must hold {len(names)} axes, one for each feature")
    for panel, name in zip(panels, names, strict=False):
        panel.sharey(panels[0])
        panel.axhline(0, color="0.8", lw=0.7)
        panel.plot(grids[name], heights[name])
        panel.set_xlabel(str(name))
    for panel in panels[len(names) :] if ax is None else ():
        panel.set_visible(False)
    panels[0].set_ylabel("effect")
    return panels[: len(names)]
