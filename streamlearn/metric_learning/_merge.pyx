"""One model from several: the mean of their metrics' mirror images, and their newest rows."""

from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._metric_state cimport MetricState
from streamlearn.metric_learning._neighbor_state cimport NeighborState
from streamlearn.metric_learning._neighbors.neighborhood cimport Neighborhood
from streamlearn.metric_learning._neighbors.pooling cimport pool

import numpy as np

from streamlearn.metric_learning._distance.kernel import KernelMetric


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
    directions, amounts, floors, alignments = [], [], [], []
    for state, part in zip(states, parts):
        ours = state.features.slots_in(target.features)
        theirs = np.flatnonzero(ours >= 0)
        alignments.append((theirs, ours[theirs]))
        vectors = np.zeros((part.spectrum.rank, metric.spectrum.n))
        vectors[:, ours[theirs]] = part.spectrum.eigenvectors()[:, theirs]
        directions.append(vectors)
        floors.append(part.spectrum.floor)
        amounts.append(np.asarray(part.spectrum.values)[:part.spectrum.rank] - part.spectrum.floor)
    metric.spectrum = metric.spectrum.remade(
        np.mean(floors), np.vstack(directions), np.hstack(amounts) / len(parts)
    )
    metric.scales.average([part.scales for part in parts], alignments)
    metric.rule.mu = np.mean([part.rule.mu for part in parts])
    metric.rule.unit = np.mean([part.rule.unit for part in parts])
    metric.rule.steps += sum([part.rule.steps - metric.rule.steps for part in parts])
    metric.samples += sum([part.samples - metric.samples for part in parts])
    if metric.weighs_features:
        metric.gain = metric.level()
    return 0
