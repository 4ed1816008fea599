"""One model from several: the mean of their metrics' mirror images, and their newest rows."""

from streamlearn.metric_learning._distance.distance cimport Metric, Spectrum
from streamlearn.metric_learning._neighbors.neighbors cimport Neighborhood

import numpy as np

from streamlearn.metric_learning._distance.distance import KernelMetric


def merge_metrics(MetricState target, list parts):
    """Each part began as a copy of the target, and nothing else is using it."""
    cdef MetricState part
    if isinstance(target.metric, KernelMetric):
        raise NotImplementedError("kernel metrics cannot be merged: each has a basis of its own")
    with target.lock:
        _average(target, parts)
        target.embedding = None
        if any([part.pairing is not None for part in parts]):
            target.pairing = _pooled(target, target.store(), [part.store() for part in parts])


def merge_neighbors(NeighborState target, list parts):
    cdef NeighborState part
    merge_metrics(target.source, [part.source for part in parts])
    with target.lock:
        target.neighborhood = _pooled(
            target.source, target.neighborhood, [part.neighborhood for part in parts]
        )


cdef Neighborhood _pooled(MetricState source, Neighborhood start, list parts):
    new = source.new_neighborhood(start.window.size, start.task, start.vote.twin())
    pool(new, start, parts)
    return new


cdef int _average(MetricState target, list states) except -1:
    cdef MetricState state
    cdef Metric part, metric = target.metric
    cdef list parts = [state.metric for state in states]
    names = {name: None for state in states for name in state.features.names()}
    target._enrol([name for name in names if target.features.find(name) < 0], ())
    target.merge_reading(states)
    alignments = [_alignment(state, target) for state in states]
    iterate = _mean(metric.iterate, [part.iterate for part in parts], alignments)
    if metric.spectrum is metric.iterate:
        metric.spectrum = iterate
    else:
        metric.spectrum = _mean(metric.spectrum, [part.spectrum for part in parts], alignments)
    metric.iterate = iterate
    if any([part.scatter is None for part in parts]):
        metric.scatter = None
    elif metric.scatter is not None:
        metric.scatter.average([part.scatter for part in parts], alignments)
    metric.odds.pool([part.odds for part in parts])
    metric.mean_threshold = np.mean([part.mean_threshold for part in parts])
    metric.scales.average([part.scales for part in parts], alignments)
    metric.rule.mu = np.mean([part.rule.mu for part in parts])
    metric.rule.unit = np.mean([part.rule.unit for part in parts])
    metric.rule.steps += sum([part.rule.steps - metric.rule.steps for part in parts])
    metric.samples += sum([part.samples - metric.samples for part in parts])
    metric.level()
    return 0


cdef tuple _alignment(MetricState part, MetricState target):
    """The slots of the features that both have: the part's, and the target's."""
    ours = part.features.slots_in(target.features)
    theirs = np.flatnonzero(ours >= 0)
    return theirs, ours[theirs]


cdef Spectrum _mean(Spectrum like, list parts, list alignments):
    cdef Spectrum part
    directions, amounts = [], []
    for part, (theirs, ours) in zip(parts, alignments):
        directions.append(np.zeros((part.rank, like.n)))
        directions[len(amounts)][:, ours] = part.eigenvectors()[:, theirs]
        amounts.append(np.asarray(part.values)[:part.rank] - part.floor)
    floor = np.mean([part.floor for part in parts])
    return like.remade(floor, np.vstack(directions), np.hstack(amounts) / len(parts))
