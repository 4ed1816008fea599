"""What any vote must do. This one has no opinion, which suits a window that only makes pairs."""

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part

from streamlearn._core.layout import Axis


cdef class Vote(Part):
    """In a step, `learn` comes first; then `remove` for a row that makes way, and `add`."""

    FIELDS = (Axis("positions", "window.extent"), Axis("slots", "features.width"))
    IN_PLACE = True

    cpdef Vote twin(self):
        """A new vote with the same settings."""
        return Vote()

    cdef int configure(self, settings) except -1:
        """Take the settings that may change, as a tuple."""
        return 0

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.search, self.window = search, search.window
        self.features, self.classes = features, classes
        return self.allocate()

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        """Make room for the window and the metric as they stand, and for this many classes."""
        return self.grow("positions", self.window.capacity(), self.window.capacity())

    cdef Py_ssize_t scratch_size(self) noexcept:
        """How much of `query.scratch` it uses."""
        return 0

    # Answering, which changes nothing but the query

    cdef void answer(self, Query query, double* out) noexcept nogil:
        """Write a number, or each class's share by slot, over zeros."""

    cdef void interval(self, Query query, double* out) noexcept nogil:
        """Write the bounds that a number is likely to lie between."""

    cdef object explain(self, Query query):
        """(what each kind of evidence added, each listed row's share), after `answer`."""
        raise NotImplementedError

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        """Learn from the answer to a row not yet stored. A typical row has weight 1."""

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        """The window has taken the query's row."""

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """The window is about to let a row go."""

    cdef bint keeps(self, Py_ssize_t position) noexcept nogil:
        """Whether this row should stay, though its turn has come. Some row must always go."""
        return False

    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil:
        """The marked slots are about to get new names."""

    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil:
        """Likewise. No stored row has these classes."""

    def refit(self):
        """Fit again what is fitted to the stored rows, after they were put there without a step."""
