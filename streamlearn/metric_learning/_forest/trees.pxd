cdef extern from "streamlearn/metric_learning/_forest/trees.h" nogil:
    enum:
        DEPTH "SL_DEPTH"
        LEAVES "SL_LEAVES"
        BINS "SL_BINS"
        SPAN "SL_SPAN"  # the rows that are worked on together

    ctypedef struct Test "sl_test":
        float column
        float low
        float high
        float missing

    void sl_leaves_of_row(
        Py_ssize_t n, const float* tests, Py_ssize_t stride, const float* cells, int* leaves
    ) noexcept
    void sl_leaves(
        Py_ssize_t n, const Test* tests, const float* cells, Py_ssize_t stride, int* leaves
    ) noexcept
    void sl_add_tree(
        Py_ssize_t n, const int* leaves, const float* values, int stride, float keep, float* scores
    ) noexcept
    void sl_add_leaves(
        Py_ssize_t count, Py_ssize_t n, const float** leaves, double keep, double* out
    ) noexcept
    void sl_sum_by_leaf(
        Py_ssize_t n, const int* leaves, const float* slopes, const float* curvatures, double* sums
    ) noexcept
    double sl_importances(
        Py_ssize_t n, Py_ssize_t n_outputs, const float* slopes, const float* curvatures,
        float share, float* out,
    ) noexcept
    void sl_log_loss(
        Py_ssize_t n, Py_ssize_t n_classes, const float* scores, Py_ssize_t stride,
        const double* labels, const float* weights, float* slopes, float* curvatures,
    ) noexcept
    void sl_bin(
        Py_ssize_t n, const float* values, const float* cuts, int n_cuts, bint categorical,
        unsigned char* bins,
    ) noexcept
    void sl_gains(
        Py_ssize_t n, const unsigned char* bins, const unsigned char* nodes, const float* pulls,
        int n_nodes, bint categorical, float ridge, float* gains,
    ) noexcept
