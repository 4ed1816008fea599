from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport FeatureRanges
from streamlearn._core.rows cimport Row, RowBlock
from streamlearn._core.target_guard cimport TargetGuard


cdef class State(Part):
    cdef object lock


cdef class RowState(State):
    cdef readonly NameIndex features
    cdef RowBlock rows
    cdef Py_ssize_t max_features
    cdef str refusal
    cdef bint grows_in_step
    cdef public FeatureRanges ranges
    cdef public TargetGuard guard
    cdef list _idle_readers
    cdef tuple _untallied  # the last sample's categories, counted once it has been learned
    cdef list _id_columns  # of which the user has yet to be told

    cdef Row read(self, x) except *
    cdef Row admit(self, x) except *
    cdef int read_all(self, tuple samples) except -1
    cdef int admit_all(self, tuple samples) except -1
    cdef Py_ssize_t read_run(self, Batch batch) except -1
    cdef Py_ssize_t admit_run(self, Batch batch) except -1
    cdef void count_row(self, Row row) noexcept nogil
    cdef RowBlock borrow_reader(self)
    cdef void return_reader(self, RowBlock rows) noexcept
    cdef int announce(self) except -1
    cdef object target_name(self, Py_ssize_t k)
    cdef int merge_reading(self, list others) except -1

    cdef int learn_runs(self, Batch batch) except -1
    cdef Py_ssize_t longest_run(self, Batch batch) except -1
    cdef int learn_run(self, Batch batch) except -1
    cdef list answer_runs(self, Batch batch, question)
    cdef object answer_run(self, Batch batch, question)

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef object usefulness(self)
    cdef int forget(self, slots) except -1
    cdef int evict(self, slots) except -1

    cdef int _check_room(self, Py_ssize_t n_new) except -1
    cdef int _enrol(self, list names, in_use) except -1
