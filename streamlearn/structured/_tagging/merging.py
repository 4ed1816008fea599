"""Whole tables of a tagger's weights: merged from copies, or set to a batch optimum."""

from typing import Any

import numpy as np

# The columns of a `Normalizer`'s table.
WEIGHT, MEAN, VARIANCE, N_MENTIONS, FIRST_TOKEN, CENTRE = range(6)


def assign(
    own: Any, rows: Any, columns: Any, weights: Any, links: Any, slopes: Any, n: float
) -> None:
    """Set the weights of these rows and columns, and zero the rest. Row -1 is left out."""
    kept = rows >= 0
    cells = np.ix_(rows[kept], columns)
    squares, factors, new, held = own.emissions.parts()
    new[:] = held[:] = 0
    new[cells], held[cells] = weights[kept], slopes[kept]
    new, held = new / factors[:, None], held * factors[:, None]
    own.emissions.assign(squares, factors, new, held, n, exact=True)
    squares, factors, new, held = own.links.parts()
    new[:] = held[:] = 0
    new[np.ix_(_link_rows(columns), columns)] = links
    own.links.assign(squares, factors, new, held, n)
    if own.normalizer is not None:  # the optimum is that of the values as they are
        effects = own.normalizer.far.effects
        effects.forget(np.arange(effects.n_rows))


def merge(own: Any, others: list[Any]) -> None:
    """Take in what copies have learned, once their names have been admitted."""
    emissions, links, normalizers = [], [], []
    for other in others:
        rows = other.emissions.features.slots_in(own.emissions.features)
        columns = other.emissions.outputs.slots_in(own.emissions.outputs)
        if len(columns):
            emissions.append((other.emissions, rows, columns))
            links.append((other.links, _link_rows(columns), columns))
            normalizers.append((other.normalizer, rows, columns))
    if own.normalizer is not None:
        _merge_normalizers(own.normalizer, [(other, rows) for other, rows, _ in normalizers])
        own.normalizer.far.merge([(other.far, *where) for other, *where in normalizers])
    own.emissions.merge(emissions)
    own.links.merge(links)
    if own.budget is not None:
        own.budget.recount()


def _link_rows(columns: Any) -> Any:
    """Those of the first label, of the last, and of what follows each."""
    return np.r_[0, 1, 2 + columns]


def _merge_normalizers(own: Any, others: list[tuple[Any, Any]]) -> None:
    for name in ("n_tokens", "squared_norms", "n_measurements"):
        start = getattr(own, name)
        setattr(own, name, start + sum(max(getattr(other, name) - start, 0) for other, _ in others))
    own.grow("features", own.emissions.features.width)
    table, before = np.asarray(own.table), np.array(own.table)
    for other, rows in others:
        theirs = np.asarray(other.table)[: len(rows)]
        rows = rows[: len(theirs)]
        has_gained = (rows >= 0) & (theirs[:, WEIGHT] > before[rows, WEIGHT])
        slots = rows[has_gained]
        table[slots] = _pooled(table[slots], theirs[has_gained], before[slots])
    own.set_rate()


def _pooled(ours: Any, theirs: Any, start: Any) -> Any:
    """Measurements of our values and theirs, with those of the start counted once."""
    parts, pooled = np.array([ours, theirs, start]), theirs.copy()
    weights = parts[..., WEIGHT] * [[1], [1], [-1]]
    pooled[:, WEIGHT] = weights.sum(axis=0)
    shares = weights / pooled[:, WEIGHT]
    pooled[:, MEAN] = (shares * parts[..., MEAN]).sum(axis=0)
    squares = parts[..., VARIANCE] + np.square(parts[..., MEAN] - pooled[:, MEAN])
    pooled[:, VARIANCE] = np.maximum((shares * squares).sum(axis=0), 0)
    pooled[:, N_MENTIONS] += np.maximum(ours[:, N_MENTIONS] - start[:, N_MENTIONS], 0)
    pooled[:, CENTRE] = np.where(parts[:2, :, CENTRE].any(axis=0), pooled[:, MEAN], 0)
    return pooled
