"""One model from several: the mean of their metrics' mirror images, and their newest rows.

Everything here works on the fields of the compiled parts, under the lock of the state.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamlearn._core.layout import Array
from streamlearn._core.standardizer import pooled_sums
from streamlearn.metric_learning._packing import Rows

Indices = NDArray[Any]  # for each of a part's positions along an axis, ours; or else -1


def _average(target: Any, parts: list[Any], *names: str) -> None:
    """For numbers, and for arrays of one shape."""
    for name in names:
        setattr(target, name, np.mean([getattr(part, name) for part in parts], axis=0))


def _summed(name: str, target: Any, parts: list[Any], indices: list[Indices]) -> NDArray[Any]:
    """The sum of the parts' arrays, with each one's first axis aligned to the target's."""
    total = np.zeros_like(getattr(target, name))
    for part, ours in zip(parts, indices, strict=True):
        total[ours[ours >= 0]] += np.asarray(getattr(part, name))[: len(ours)][ours >= 0]
    return total


def _add_up(target: Any, parts: list[Any], name: str) -> None:
    """For a count, to which each part has added since it was copied."""
    start = getattr(target, name)
    setattr(target, name, start + sum(getattr(part, name) - start for part in parts))


# Metrics


def average_metric(metric: Any, parts: list[Any]) -> None:
    """The metric's index has the names of all the parts' features."""
    slots = [part.features.slots_in(metric.features) for part in parts]
    coupled = np.hstack([at[_members(part)] for part, at in zip(parts, slots, strict=True)])
    metric.couple(np.setdiff1d(coupled[coupled >= 0], _members(metric)).tolist())
    places = [_places(part, metric) for part in parts]
    averages = metric.average is not None
    metric.iterate = _mean_spectrum(metric.iterate, [part.iterate for part in parts], places)
    metric.spectrum = (
        _mean_spectrum(metric.spectrum, [part.spectrum for part in parts], places)
        if averages
        else metric.iterate
    )
    metric.has_scatter = all(part.has_scatter for part in parts)
    if metric.has_scatter:
        _average_scatter(metric.scatter, [part.scatter for part in parts], slots)
    _pool_odds(metric.odds, [part.odds for part in parts])
    _average_scales(metric.scales, [part.scales for part in parts], slots)
    _average(metric, parts, "mean_threshold")
    _average(metric.rule, [part.rule for part in parts], "mu", "unit")
    _add_up(metric.rule, [part.rule for part in parts], "steps")
    _add_up(metric, parts, "samples")
    metric.level()


def _members(metric: Any) -> Indices:
    return np.asarray(metric.coupling.members)[: metric.coupling.count]


def _places(part: Any, metric: Any) -> Indices:
    """Our place for each of a part's coupled dimensions."""
    if part is metric:
        return np.arange(metric.coupling.count)
    slots = part.features.slots_in(metric.features)[_members(part)]
    return np.where(slots >= 0, np.asarray(metric.coupling.places)[slots], -1)


def _mean_spectrum(like: Any, parts: list[Any], places: list[Indices]) -> Any:
    directions, amounts = [], []
    for part, ours in zip(parts, places, strict=True):
        directions.append(np.zeros((part.rank, like.coupling.count)))
        directions[-1][:, ours[ours >= 0]] = part.eigenvectors()[:, ours >= 0]
        amounts.append(np.asarray(part.values)[: part.rank] - part.floor)
    floor = np.mean([part.floor for part in parts])
    return like.remade(floor, np.vstack(directions), np.hstack(amounts) / len(parts))


def _average_scatter(scatter: Any, parts: list[Any], slots: list[Indices]) -> None:
    sums = np.zeros_like(scatter.sums)
    for part, at in zip(parts, slots, strict=True):
        theirs, ours = np.flatnonzero(at >= 0), at[at >= 0]
        full = np.asarray(part.sums) + np.tril(part.sums, -1).transpose(0, 2, 1)
        sums[:, ours[:, None], ours] += full[:, theirs[:, None], theirs] / len(parts)
    scatter.sums = np.tril(sums)
    _average(scatter, parts, "totals")


def _pool_odds(odds: Any, parts: list[Any]) -> None:
    """Take the parts' latest distances by turns."""
    room = odds.logs.shape[1]
    for kind in range(2):
        latest = [
            part.logs[kind, (part.counts[kind] - age) % room]
            for age in range(room, 0, -1)
            for part in parts
            if age <= part.counts[kind]
        ][-room:]
        np.asarray(odds.logs)[kind, : len(latest)], odds.counts[kind] = latest, len(latest)
    _average(odds, parts, "frequencies")
    odds.fitted_count = -1


def _average_scales(scales: Any, parts: list[Any], slots: list[Indices]) -> None:
    columns = [part.features.columns.slots_in(scales.features.columns) for part in parts]
    scales.gaps = _summed("gaps", scales, parts, slots) / len(parts)
    scales.column_gaps = _summed("column_gaps", scales, parts, columns) / len(parts)
    scales.rows = max(part.rows for part in parts)
    scales.last_seen = float(scales.rows) * (_summed("last_seen", scales, parts, slots) > 0)
    _average(scales, parts, "similar_share")
    totals, sums = zip(*[part.moments.sums() for part in parts], strict=True)
    pooled = pooled_sums(np.zeros((scales.features.width, 4)), list(zip(sums, slots, strict=True)))
    pooled[:, [0, 2, 3]] /= len(parts)  # all but the means
    scales.moments.assign(np.mean(totals), pooled)
    scales.refresh()


# Windows


def pooled(source: Any, start: Any, parts: list[Any], size: int) -> Any:
    """A neighbourhood of the newest rows. Each part began as a copy of `start`, or is `start`.

    A row that some part has dropped is gone, and of two rows with one key the newer stays.
    """
    new = source.new_neighborhood(size, start.task, start.vote.twin())
    holders = [start, *parts]
    for holder in holders if new.classes is not None else ():
        for label in holder.classes.names():
            new.classes.add(label)
    held = [holder.window.rows() for holder in holders]
    origins = [
        (holder, position)
        for holder, rows in zip(holders, held, strict=True)
        for position in rows.positions.tolist()
    ]
    order, stamps, arrivals = _in_order(held)
    kept = _newest_of_each_key([origins[i][0].tags.key(origins[i][1]) for i in order])[-size:]
    chosen, origins = order[kept], [origins[i] for i in order[kept]]
    aligned = [_aligned(rows, holder, new) for holder, rows in zip(holders, held, strict=True)]
    entries = sparse.vstack([each for each, _ in aligned], format="csr")[chosen].sorted_indices()
    new.window.assign(
        Rows(
            arrivals=arrivals,
            positions=np.arange(len(chosen), dtype=np.int32),
            vacant=np.zeros(0, np.int32),
            stamps=stamps[kept],
            targets=np.hstack([targets for _, targets in aligned])[chosen],
            weights=np.hstack([rows.weights for rows in held])[chosen],
            lengths=np.diff(entries.indptr).astype(np.int32),
            slots=entries.indices.astype(np.int32),
            values=entries.data,
        )
    )
    new.tags.fill(
        [holder.tags.key(at) for holder, at in origins],
        [holder.tags.cells_left_out(at) for holder, at in origins],
    )
    _average(new, parts, "typical_weight")
    new.reserve(0, 0)
    new.search.rebuild()
    _average_vote(new.vote, [part.vote for part in parts], origins)
    return new


def _in_order(held: list[Rows]) -> tuple[Indices, Indices, int]:
    """Indices into all the rows, oldest first, with their new stamps, and the count of arrivals.

    The first rows are those of the start. After them, the parts' own rows take turns, to the last.
    """
    start, *parts = held
    is_shared = np.all([np.isin(start.stamps, part.stamps) for part in parts], axis=0)
    shared = np.flatnonzero(is_shared)[np.argsort(start.stamps[is_shared])]
    added = np.flatnonzero(np.hstack([rows.stamps for rows in held]) >= start.arrivals)
    ages = np.hstack([rows.arrivals - rows.stamps for rows in held])[added]
    arrivals = start.arrivals + sum(part.arrivals - start.arrivals for part in parts)
    stamps = np.hstack([start.stamps[shared], np.arange(arrivals - len(added), arrivals)])
    return np.hstack([shared, added[np.argsort(-ages, kind="stable")]]), stamps, arrivals


def _newest_of_each_key(keys: list[Any]) -> list[int]:
    last = {key: i for i, key in enumerate(keys)}
    return [i for i, key in enumerate(keys) if key is None or last[key] == i]


def _aligned(rows: Rows, holder: Any, new: Any) -> tuple[Any, NDArray[np.float64]]:
    """The rows' entries and targets, in the new neighbourhood's slots."""
    slots = holder.features.slots_in(new.features)[rows.slots]
    kept = slots >= 0
    ends = np.append(0, np.cumsum(kept))[np.append(0, np.cumsum(rows.lengths))]
    shape = len(rows.lengths), max(new.features.width, 1)
    entries = sparse.csr_array((rows.values[kept], slots[kept], ends), shape)
    if new.classes is None:
        return entries, rows.targets
    return entries, holder.classes.slots_in(new.classes)[rows.targets.astype(int)].astype(float)


# Votes


def _average_vote(vote: Any, parts: list[Any], origins: list[tuple[Any, int]]) -> None:
    """Row i of the vote's window is a copy of `origins[i]`: (neighbourhood, position)."""
    for field in vote.FIELDS:
        if isinstance(field, Array) and "positions" in field.axes and origins:
            arrays = {
                holder: np.asarray(getattr(holder.vote, field.name)) for holder in dict(origins)
            }
            copies = [arrays[holder][at] for holder, at in origins]
            np.asarray(getattr(vote, field.name))[: len(origins)] = copies
    names = {field.name for field in vote.FIELDS}
    averaged = {"trust", "squares", "typical_error", "shortfall", "tilt", "even_share"}
    _average(vote, parts, *names & averaged)
    for name in names & {"n_errors", "n_returns"}:
        setattr(vote, name, max(getattr(part, name) for part in parts))
    if getattr(vote, "targets", None) is not None:
        _pool_targets(vote.targets, [part.targets for part in parts])
    if "mix" in names:
        _average_newton(
            vote.mix, [part.mix for part in parts], [np.arange(vote.mix.n)] * len(parts)
        )
        _average(vote.forest, [part.forest for part in parts], "typical_weight")
    if "frequencies" in names:
        labels = [part.classes.slots_in(vote.classes) for part in parts]
        vote.frequencies = _summed("frequencies", vote, parts, labels) / len(parts)
    if "line" in names:
        places = [_places(p.search.metric, vote.search.metric)[: p.line.fit.n] for p in parts]
        _average_line(vote.line, [part.line for part in parts], places)
        _average_newton(vote.noise, [part.noise for part in parts], places)
        vote.intervals.pool([part.intervals for part in parts])
    vote.refit()


def _pool_targets(targets: Any, parts: list[Any]) -> None:
    targets.guard.merge([(part.guard, np.zeros(1, int)) for part in parts])
    if parts := [part for part in parts if part.moments[0]]:
        weights, means, variances = np.transpose([part.moments for part in parts])
        mean = np.average(means, weights=weights)
        variance = np.average(variances + (means - mean) ** 2, weights=weights)
        targets.moments = np.array([weights.mean(), mean, variance])
        targets.least, targets.most = min(p.least for p in parts), max(p.most for p in parts)


def _average_newton(newton: Any, parts: list[Any], places: list[Indices]) -> None:
    """A part's weights that move to another place lose their certainty."""
    covariances = []
    for part, ours in zip(parts, places, strict=True):
        n = min(part.n_paired, newton.n_paired)
        covariances.append(np.array(newton.covariance))
        if (ours[:n] == np.arange(n)).all():
            covariances[-1][:n, :n] = np.asarray(part.covariance)[:n, :n]
    newton.weights = _summed("weights", newton, parts, places) / len(parts)
    newton.covariance = np.mean(covariances, axis=0)


def _average_line(line: Any, parts: list[Any], places: list[Indices]) -> None:
    _average_newton(line.fit, [part.fit for part in parts], places)
    line.gains = _summed("gains", line, parts, places) / len(parts)
    for part, ours in zip(parts, places, strict=True):
        for name, outermost in ("least", np.minimum), ("most", np.maximum):
            theirs = np.asarray(getattr(part, name))[: len(ours)][ours >= 0]
            outermost.at(np.asarray(getattr(line, name)), ours[ours >= 0], theirs)
