"""One event: what was known, and what was answered, when its row was asked."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint64_t


cdef struct Token:
    # An input of the sparse model: a category, a word, or a number times its column's slope.
    uint64_t key
    int group  # its column * N_TOKEN_KINDS + its kind
    float amount


cdef enum:
    VALUE, WORD, HOUR_OF_DAY, DAY_OF_WEEK, SIZE, SLOPE, N_TOKEN_KINDS

cdef enum:
    N_PARTS = 3  # the effects, the line and the trees


cdef struct Answer:
    # One class's share of an answer, in log odds. A regression has one, in the target's units.
    double base  # from the labels' running mean
    double parts[N_PARTS]  # how far each part departs from the base
    double given  # the blend


@cython.final
@cython.no_gc
cdef class Event:
    """Its three arrays are bytes, since a million events may be open at once."""

    cdef public object key
    cdef public object moment  # its time, as the user wrote it
    cdef public str caption  # its cells of text, to show it as a past case
    cdef public bytes features  # float32
    cdef public bytes tokens
    cdef public bytes answers
    cdef public uint64_t fingerprint  # the same for equal rows
    cdef public int64_t serial
    cdef public double time  # in seconds
    cdef public double experience  # how many labels had been learned when it was asked
    cdef public double spread  # the size of error that was expected
    cdef public double low, high, confidence  # the errors that its interval allows, and its level

    # Once its label has come
    cdef public double target
    cdef public double weight
    cdef public double delay
    cdef public double rank  # of that delay, among those of the same outcome
    cdef public int64_t outcome
    cdef public double due  # when it may be learned

    cdef inline const Token* token_array(self) noexcept:
        return <const Token*>PyBytes_AS_STRING(self.tokens)

    cdef inline Py_ssize_t n_tokens(self) noexcept:
        return len(self.tokens) // sizeof(Token)

    cdef inline const Answer* answer_array(self) noexcept:
        return <const Answer*>PyBytes_AS_STRING(self.answers)

    cdef inline Py_ssize_t n_answers(self) noexcept:
        return len(self.answers) // sizeof(Answer)

    cdef void write_features(self, Py_ssize_t width, double* out) noexcept:
        """Features that the model has gained since are missing."""
        cdef const float* stored = <const float*>PyBytes_AS_STRING(self.features)
        cdef Py_ssize_t j, n = len(self.features) // sizeof(float)
        for j in range(width):
            out[j] = stored[j] if j < n else NAN

    cdef int keep_features(self, Py_ssize_t width, const double* features) except -1:
        cdef Py_ssize_t j
        self.features = PyBytes_FromStringAndSize(NULL, width * sizeof(float))
        cdef float* stored = <float*>PyBytes_AS_STRING(self.features)
        for j in range(width):
            stored[j] = features[j]
        return 0


cdef inline Py_ssize_t column_of(const Token* token) noexcept nogil:
    return token.group // N_TOKEN_KINDS


cdef inline int kind_of(const Token* token) noexcept nogil:
    return token.group % N_TOKEN_KINDS


cdef inline double share_of(Py_ssize_t n_outputs, double target, Py_ssize_t k) noexcept nogil:
    """What output k should have been: the target itself, or whether it is class k."""
    return target if n_outputs == 1 else target == k


cdef inline void expect(Py_ssize_t n_outputs, double* scores) noexcept nogil:
    """Turn scores into the expected `share_of`."""
    if n_outputs > 1:
        softmax(n_outputs, scores, scores)
