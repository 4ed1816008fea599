"""A learned distance between rows: their scaling, the spectrum, and the rule that moves it."""

from libc.limits cimport INT_MAX
from libc.math cimport sqrt

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.metric_learning._divergences cimport Divergence
from streamlearn.metric_learning._rules cimport MOST_NEIGHBORS, Rule
from streamlearn.metric_learning._scales cimport Scales
from streamlearn.metric_learning._spectrum cimport Spectrum

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.interrupts import uninterrupted
from streamlearn._core.values import LARGEST
from streamlearn.metric_learning._readout import Readout


cdef extern from "streamlearn/metric_learning/gaps.h" nogil:
    double sl_clip(double value, double bound) noexcept
    void sl_scaled_gaps(
        Py_ssize_t n, const double* a, const double* b, const double* factors, double bound,
        double* out,
    ) noexcept

MOST_FEATURES = 50_000
MOST_DENSE_FEATURES = 2_000
cdef double LARGEST_RAW = 1e50  # a step can be as large as the fourth power of a raw value
cdef double FARTHEST = 2e50  # the most that a scaled gap counts as
cdef Py_ssize_t UPKEEP_EVERY = 32


cdef inline bint _is_dense(Row row) noexcept nogil:
    """Whether its slots, which ascend, are 0, 1, 2 and so on."""
    return row.nnz == 0 or row.slots[row.nnz - 1] == row.nnz - 1


cdef class Metric(RowState):
    """The distance sqrt(u'Mu), where u is the scaled difference of two rows' coordinates.

    A row is filled (missing values become means), then placed (here its features are its
    coordinates), and differences are scaled. With `max_rank` None the spectrum is never cut.
    The rules fix M only up to a factor, so users see it times `gain`, which holds its size steady.
    """

    def __init__(
        self, Rule rule, Divergence divergence, bint standardize, max_rank, n_components,
        bint weighs_features=False,
    ):
        RowState.__init__(
            self,
            MOST_FEATURES if max_rank is not None else MOST_DENSE_FEATURES,
            None if max_rank is not None else "set max_rank, to keep a low-rank metric",
            largest=LARGEST if standardize else LARGEST_RAW,
            keeps_missing=standardize,
            names_zeros=True,
        )
        self.grows_in_step = True
        self.rule = rule
        self.spectrum = Spectrum(divergence, MOST_DENSE_FEATURES if max_rank is None else max_rank)
        self.scales = Scales(standardize)
        self.weighs_features = weighs_features
        self.n_components = n_components
        self.gain = 1
        self.anchor = np.zeros((0, 0))
        self.reborn = np.zeros(1, np.int64)
        self.filled = np.zeros((2, 1))
        self.differences = np.zeros((1, 0))
        self.widen(0)

    cdef int reserve(self, Py_ssize_t width) except -1:
        self.scales.reserve(width)
        if width > self.reborn.shape[0]:
            self.filled = np.zeros((2, capacity_for(width)))
            self.reborn = grown(self.reborn, capacity_for(width))
        return self.widen(width)

    cdef int widen(self, Py_ssize_t n) except -1:
        """Make room for the coordinates of rows with this many features."""
        if n >= self.differences.shape[1]:
            self.difference_slots = np.zeros((2 * MOST_NEIGHBORS, capacity_for(n)), np.int32)
            self.differences = np.zeros((2 * MOST_NEIGHBORS, capacity_for(n)))
        return self.spectrum.widen(n)

    cdef object usefulness(self):
        return [self.scales.feature(slot).last_seen for slot in range(self.features.width)]

    cdef int forget(self, slots) except -1:
        self.epoch += 1
        self.scales.forget(slots)
        np.asarray(self.reborn)[slots] = self.epoch
        return self.drop_coordinates(slots)

    cdef int drop_coordinates(self, slots) except -1:
        cdef Spectrum spectrum = self.spectrum
        directions = spectrum.eigenvectors()
        directions[:, slots] = 0
        self.anchor[:, slots[slots < self.anchor.shape[1]]] = 0
        gaps = np.asarray(spectrum.values)[:spectrum.rank] - spectrum.floor
        return spectrum.assign(spectrum.floor, directions, gaps)

    # From a row to a difference

    cdef Row fill(self, Row row, int buffer) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* values = &self.filled[buffer, 0]
        for i in range(row.nnz):
            values[i] = row.values[i]
            if values[i] != values[i]:
                values[i] = self.scales.scaler.mean(row.slots[i])
        row.values = values
        return row

    cdef void observe(self, Row row) noexcept nogil:
        self.scales.observe(row)

    cdef Row place(self, Row row, int buffer) noexcept nogil:
        return row

    cdef const double* factors(self) noexcept nogil:
        """What each coordinate of a difference is multiplied by."""
        return &self.scales.factors[0]

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return self.scales.scaler.mean(j)

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return self.scales.scaler.deviation(j)

    cdef bint keeps_sparse(self) noexcept nogil:
        """Whether a sparse row has sparse coordinates."""
        return True

    cdef Row difference(self, Row a, Row b, int buffer) noexcept nogil:
        """The scaled difference of two placed rows."""
        cdef int* slots = &self.difference_slots[buffer, 0]
        cdef double* values = &self.differences[buffer, 0]
        cdef const double* factors = self.factors()
        cdef Py_ssize_t i = 0, j = 0, n = 0
        cdef int slot_a, slot_b
        if a.nnz == b.nnz and _is_dense(a) and _is_dense(b):
            sl_scaled_gaps(a.nnz, a.values, b.values, factors, FARTHEST, values)
            a.values = values
            return a
        while i < a.nnz and j < b.nnz:  # a merge without branches, which would be mispredicted
            slot_a, slot_b = a.slots[i], b.slots[j]
            slots[n] = min(slot_a, slot_b)
            values[n] = a.values[i] * (slot_a <= slot_b) - b.values[j] * (slot_b <= slot_a)
            i += slot_a <= slot_b
            j += slot_b <= slot_a
            n += 1
        for i in range(i, a.nnz):
            slots[n], values[n] = a.slots[i], a.values[i]
            n += 1
        for j in range(j, b.nnz):
            slots[n], values[n] = b.slots[j], -b.values[j]
            n += 1
        for i in range(n):
            values[i] = sl_clip(values[i] * factors[slots[i]], FARTHEST)
        a.nnz, a.slots, a.values = n, slots, values
        return a

    cdef double squared_distance(self, Row placed, Row other) noexcept nogil:
        return self.gain * self.spectrum.project(self.difference(placed, self.place(other, 1), 0))

    def distance(self, x, z):
        """The distance of two rows, and the squared distance that counts as similar."""
        with self.lock:
            self.read_all((x, z))
            form = self.squared_distance(
                self.place(self.fill(self.rows.row(0), 0), 0), self.fill(self.rows.row(1), 1)
            )
            return sqrt(form), self.gain * self.rule.threshold() if self.samples else None

    # Learning

    def learn_pair(self, x, z, double y):
        with self.lock:
            self.admit_all((x, z))
            with nogil:
                self._learn_pair(0, y)
            self.upkeep()

    def learn_pairs(self, Batch batch, const double[::1] y):
        cdef Py_ssize_t i, n
        while batch.advance():
            with self.lock, uninterrupted:
                n = self.admit_samples(batch)
                with nogil:
                    for i in range(n):
                        self._learn_pair(2 * i, y[batch.start // 2 + i])
                self.upkeep()

    cdef void _learn_pair(self, Py_ssize_t first, double y) noexcept nogil:
        cdef Row x = self.rows.row(first), z = self.rows.row(first + 1), u
        self.observe(x)
        self.observe(z)
        x, z = self.place(self.fill(x, 0), 0), self.place(self.fill(z, 1), 1)
        u = self.difference(x, z, 0)
        self.rule.pair(self.spectrum, u, y)
        if self.weighs_features:
            self.scales.weigh(u, y > 0, self.scales.balance(y > 0))
            self.scales.revise(u)
        self.samples += 1

    def learn_triplet(self, anchor, positive, negative):
        cdef Row placed, other
        cdef Row[2] differences
        cdef int i
        with self.lock:
            self.admit_all((anchor, positive, negative))
            with nogil:
                for i in range(3):
                    self.observe(self.rows.row(i))
                placed = self.place(self.fill(self.rows.row(0), 0), 0)
                for i in range(2):
                    other = self.place(self.fill(self.rows.row(i + 1), 1), 1)
                    differences[i] = self.difference(placed, other, i)
                self.contrast(differences, 1, 1)
                self.samples += 1
            self.upkeep()

    cdef void contrast(self, const Row* differences, int n_near, int n_far) noexcept nogil:
        """Learn from a point's differences to similar points, followed by dissimilar ones."""
        cdef int i
        cdef double weight
        self.rule.contrast(self.spectrum, differences, n_near, differences + n_near, n_far)
        if self.weighs_features:
            for i in range(n_near + n_far):
                weight = 1.0 / (n_near if i < n_near else n_far)
                self.scales.weigh(differences[i], i < n_near, weight)
            for i in range(n_near + n_far):
                if i == 0 or differences[0].nnz < self.spectrum.n:
                    self.scales.revise(differences[i])

    cdef Py_ssize_t admit_samples(self, Batch batch) except -1:
        """Admit a run that ends no later than the next upkeep, and count its samples."""
        batch.stop = min(batch.stop, batch.start + self.until_upkeep() * batch.group)
        return self.admit_run(batch) // batch.group

    cdef Py_ssize_t until_upkeep(self) except -1:
        if self.n_components is None and not self.weighs_features:
            return INT_MAX
        return UPKEEP_EVERY - self.samples % UPKEEP_EVERY

    cdef int upkeep(self) except -1:
        """Follow each learning step, to keep the embedding steady in size and direction."""
        if self.samples % UPKEEP_EVERY == 0:
            if self.weighs_features:
                self._level()
            if self.n_components is not None:
                with uninterrupted:
                    self.anchor = self.describe().aligned(self.n_components, self.anchor)[0]
        return 0

    cdef int _level(self) except -1:
        """Give the metric on standardised features the trace of the identity."""
        cdef Py_ssize_t j, k, n_varying = 0
        cdef const double[:, :] vectors = self.spectrum.eigenvectors()
        cdef double floor = self.spectrum.floor_weight, trace = 0, diagonal
        for j in range(self.spectrum.n):
            if self.scales.factors[j] > 0:
                diagonal = floor
                for k in range(self.spectrum.rank):
                    diagonal += (self.spectrum.weights[k] - floor) * vectors[k, j] * vectors[k, j]
                trace += diagonal * self.scales.feature(j).relevance ** 2
                n_varying += 1
        self.gain = n_varying / trace if trace > 1e-100 else 1
        return 0

    # Reading the result

    cdef tuple coordinate_names(self):
        return self.features.names(), self.features.slots()

    cdef object describe(self):
        cdef Py_ssize_t j, n = self.spectrum.n
        cdef double[:, ::1] table = np.zeros((3, n))
        for j in range(n):
            table[0, j] = self.factors()[j]
            table[1, j] = self.scales.feature(j).relevance if self.weighs_features else 1
            table[2, j] = self.centre(j) if self.scales.standardize else 0
        return Readout(
            *self.coordinate_names(), *np.asarray(table), self.gain * self.spectrum.floor_weight,
            self.gain * np.array(self.spectrum.weights[:self.spectrum.rank]),
            self.spectrum.eigenvectors(),
        )

    def readout(self):
        with self.lock:
            return self.describe()

    def feature_names(self):
        with self.lock:
            return self.features.names()

    def threshold(self):
        with self.lock:
            return self.gain * self.rule.threshold()

    cdef dict dump(self):
        cdef Py_ssize_t width = self.features.width
        return RowState.dump(self) | {
            "samples": self.samples,
            "gain": self.gain,
            "epoch": self.epoch,
            "scales": self.scales.dump(width),
            "reborn": np.array(self.reborn[:width]),
            "rule": self.rule.dump(),
            "spectrum": self.spectrum.dump(),
            "anchor": self.anchor.copy(),
        }

    cdef int load(self, fields) except -1:
        RowState.load(self, fields)
        cdef Py_ssize_t width = self.features.width
        self.samples = fields.integer("samples")
        self.gain = fields.real("gain", 0, 1e110)
        self.epoch = fields.integer("epoch")
        self.scales.load(fields.section("scales"), width)
        np.asarray(self.reborn)[:width] = fields.array("reborn", (width,), np.int64)
        self.rule.load(fields.section("rule"))
        self.spectrum.load(fields.section("spectrum"))
        self.anchor = fields.array("anchor", (None, None), low=-2, high=2)
        fields.require(max(self.anchor.shape) <= self.spectrum.n, "anchor", "is too large")
        return 0
