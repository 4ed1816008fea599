from libc.stdint cimport int64_t, uint64_t

cdef extern from "streamlearn/metric_learning/_neighbors/scan.h" nogil:
    enum:
        BLOCK "SL_BLOCK"  # points that lie side by side

    void sl_distances(
        Py_ssize_t n, Py_ssize_t count, const float* points, const float* start,
        const float* query, const float* signs, float* out,
    ) noexcept
    void sl_mask(
        Py_ssize_t count, const float* distances, const double* targets, const int* rows,
        double label, int same, float* out,
    ) noexcept
    void sl_hide_recent(
        Py_ssize_t count, const int64_t* stamps, const int* rows, int64_t horizon, float* distances
    ) noexcept
    Py_ssize_t sl_matches(
        Py_ssize_t count, const uint64_t* signatures, const int* rows, uint64_t signature,
        float offset, float* distances, int* out,
    ) noexcept
    int sl_held_within(
        Py_ssize_t n, const float* costs, const int* sizes, float bound, float* beyond
    ) noexcept
    Py_ssize_t sl_nearest(
        Py_ssize_t count, const float* distances, const int64_t* stamps, const int* rows,
        int64_t now, Py_ssize_t k, int* positions, int64_t* keys, int* found,
    ) noexcept
