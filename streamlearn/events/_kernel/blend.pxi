"""How far to trust each part, judged on the answers that it gave before the label was known.

The answer is base + sum of w[j] * part[j], with the w >= 0 that minimise the loss of the stored
answers plus a pull toward equal weights. Each label adds its loss's quadratic approximation, and
coordinate descent follows the sum's optimum. With w = 0 the answer is the running mean.
"""

cimport cython

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Array

cdef double FIRST_TRUST = 0.3, TRUST_PRIOR = 40, BLEND_MEMORY = 5000


@cython.final
cdef class Blend(Part):
    cdef public double[::1] trust, pulls, expected
    cdef public double[:, ::1] curvatures

    FIELDS = (
        Array("trust", (N_PARTS,), low=0, fill=FIRST_TRUST),
        Array("pulls", (N_PARTS,)),
        Array("curvatures", (N_PARTS, N_PARTS)),
        Array("expected", ("outputs",), stored=False),
    )

    def __init__(self):
        self.allocate()

    cdef inline double score(self, const Answer* answer) noexcept nogil:
        cdef Py_ssize_t j
        cdef double score = answer.base
        for j in range(N_PARTS):
            score += self.trust[j] * answer.parts[j]
        return score

    cdef void learn(
        self, Py_ssize_t n_outputs, const Answer* answers, double target, double weight
    ) noexcept nogil:
        cdef Py_ssize_t j, m, k
        cdef double[N_PARTS] centre
        cdef double* expected = &self.expected[0]
        cdef double keep = 1 - 1 / BLEND_MEMORY, pull, curvature
        for k in range(n_outputs):
            expected[k] = self.score(answers + k)
        expect(n_outputs, expected)
        for j in range(N_PARTS):
            centre[j] = 0
            for k in range(n_outputs if n_outputs > 1 else 0):
                centre[j] += expected[k] * answers[k].parts[j]
        for j in range(N_PARTS):
            pull = 0
            for k in range(n_outputs):
                pull += (share_of(n_outputs, target, k) - expected[k]) * answers[k].parts[j]
            for m in range(N_PARTS):
                curvature = 0
                for k in range(n_outputs):
                    curvature += (expected[k] if n_outputs > 1 else 1) * (
                        (answers[k].parts[j] - centre[j]) * (answers[k].parts[m] - centre[m])
                    )
                self.curvatures[j, m] = keep * self.curvatures[j, m] + weight * curvature
                pull += curvature * self.trust[m]
            self.pulls[j] = keep * self.pulls[j] + weight * pull
        for k in range(2 * N_PARTS):
            j = k % N_PARTS
            self.trust[j] = 0
            pull = self.pulls[j] + TRUST_PRIOR * FIRST_TRUST
            for m in range(N_PARTS):
                pull -= self.curvatures[j, m] * self.trust[m]
            self.trust[j] = max(pull / (self.curvatures[j, j] + TRUST_PRIOR), 0)
