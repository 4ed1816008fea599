# A covariance matrix that is used where it lies, since writing it out would cost too much.

cdef class Gram:
    """`kept` times a symmetric matrix, plus the sum of `factors[i] * outer(rows[i], rows[i])`.

    Of the matrix only the lower `triangle` is read, and it may be None.
    """

    cdef const double[:, :] triangle
    cdef double kept
    cdef object rows, factors
    cdef readonly object diagonal

    def __init__(self, triangle, double kept, rows, factors):
        self.triangle, self.kept, self.rows, self.factors = triangle, kept, rows, factors
        self.diagonal = np.einsum("i,ij,ij->j", factors, rows, rows)
        if triangle is not None:
            self.diagonal += kept * triangle.diagonal()

    def times(self, vectors):
        """The product with a matrix that has a row for each input."""
        used = np.flatnonzero(vectors.any(axis=1))
        few = 8 * len(used) < len(vectors)
        images = self.rows[:, used] @ vectors[used] if few else self.rows @ vectors
        product = self.rows.T @ (self.factors[:, None] * images)
        if self.triangle is not None:
            product += self.kept * _symmetric_product(self.triangle, vectors.T.copy()).T
        return product

    def diagonal_blocks(self, Py_ssize_t size):
        """The matrices among each run of this many inputs."""
        cdef Py_ssize_t j, a, b, first
        shape = len(self.rows), len(self.diagonal) // size, size
        runs = self.rows.reshape(shape).transpose(1, 0, 2)
        result = np.ascontiguousarray((runs.transpose(0, 2, 1) * self.factors) @ runs)
        cdef double[:, :, ::1] out = result
        for j in range(0 if self.triangle is None else out.shape[0]):
            first = j * size
            for a in range(size):
                for b in range(a + 1):
                    out[j, a, b] += self.kept * self.triangle[first + a, first + b]
                    out[j, b, a] = out[j, a, b]
        return result

    def block(self, const Py_ssize_t[::1] inputs):
        """The matrix among these inputs, which ascend."""
        cdef Py_ssize_t a, b
        scaled = self.rows[:, inputs] * np.sqrt(self.factors)[:, None]
        result = scaled.T @ scaled
        cdef double[:, ::1] out = result
        if self.triangle is not None:
            with nogil:
                for a in range(inputs.shape[0]):
                    for b in range(a + 1):
                        out[a, b] += self.kept * self.triangle[inputs[a], inputs[b]]
                        out[b, a] = out[a, b]
        return result


cdef object _symmetric_product(const double[:, :] triangle, const double[:, ::1] vectors):
    """Each vector times the matrix, which is read from memory once."""
    cdef double[:, ::1] out = np.zeros((vectors.shape[0], vectors.shape[1]))
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(vectors.shape[1]):
            for k in range(vectors.shape[0]):
                out[k, i] += dot(i + 1, &triangle[i, 0], &vectors[k, 0])
                if vectors[k, i] != 0:
                    axpy(i, vectors[k, i], &triangle[i, 0], &out[k, 0])
    return np.asarray(out)
