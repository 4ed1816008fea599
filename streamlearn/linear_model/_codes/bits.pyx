"""The sparse models of a code's bits, trained together through its decoder."""

cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.linear_model._codes.decoder cimport Decoder
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm

import numpy as np

from streamlearn.linear_model._codes import codebook

cdef Py_ssize_t MORE_BITS = 8  # the fewest that are added when the classes have outgrown the code
# Every bit moves a class's score, so longer codes take shorter steps.
cdef double PACE = 2, CURVATURE = 0.003


@cython.final
cdef class BitModels:
    def __init__(self, GradientForm form, Decoder decoder):
        self.form = form
        self.use(decoder)

    cdef int use(self, Decoder decoder) except -1:
        """Go on with this code, which may have more bits. It changes nothing or completes."""
        cdef Py_ssize_t n_bits = decoder.code.shape[1]
        cdef double[::1] bits = np.zeros(n_bits)
        self.form.resized(self.form.width, n_bits)
        self.form.loss, self.decoder, self.bits = decoder, decoder, bits
        self.form.haste, self.form.learns_haste = 1, False
        self.form.pace, self.form.curvature = PACE / n_bits ** 0.5, CURVATURE * n_bits
        return 0

    cdef int catch_up(self) except -1:
        """Follow the features, and do the work between two rows that needs Python."""
        if self.form.width < self.form.features.width:
            self.form.resized(self.form.features.width, self.form.n_outputs)
        return self.form.refresh() if self.form.is_due() else 0

    cdef void decode(self, Row row) noexcept nogil:
        """Leave the classes' scores in the decoder."""
        self.form.score(row, &self.bits[0])
        self.decoder.decode(&self.bits[0])

    cdef void learn(self, Row row, double k, double weight) noexcept nogil:
        self.form.learn(row, &k, weight, &self.bits[0])
        self.decoder.count(<Py_ssize_t>k, weight * self.form.rows_seen / self.form.weight_seen)

    cdef tuple invent(self, Row row, Py_ssize_t n_bits, rng):
        """A decoder with room for a new class, and a codeword near that of this row's prediction.

        The code grows to `n_bits`, if that is many more. Nothing changes until `use`.
        """
        cdef Decoder decoder = self.decoder.with_room()
        cdef Py_ssize_t n = decoder.n_classes, more = n_bits - self.bits.shape[0]
        if more >= MORE_BITS:
            code, counts = decoder.parts()
            decoder = Decoder(np.hstack([code, codebook.random_entries((n, more), rng)]), counts)
        word = np.zeros(decoder.code.shape[1], np.int8)
        if n:
            self.decode(row)
            word = np.asarray(decoder.code)[np.argmax(self.decoder.scores[:n])]
        return decoder, codebook.codeword_near(word, decoder, rng)

    def dump(self):
        code, counts = self.decoder.parts()
        return {"code": code, "counts": counts, "form": self.form.dump(), "width": self.form.width}

    @staticmethod
    def load(fields, GradientForm form, n_classes, n_bits):
        """Fill a new form. Either size may be None, for any."""
        code = fields.array("code", (n_classes, n_bits), np.int8, low=-1, high=1)
        fields.require(0 < code.shape[1] <= (n_bits or 640), "code", "has the wrong length")
        width = form.features.width
        width = fields.integer("width", 0, width) if fields.version > 1 else width
        form.load(fields.section("form"), width, code.shape[1])
        return BitModels(form, Decoder(code, fields.array("counts", (len(code),), low=0)))
