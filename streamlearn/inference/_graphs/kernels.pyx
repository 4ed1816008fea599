"""The one extension of the factor graphs. Each file below may use the names of the others."""

include "active_set.pxi"
include "factors.pxi"
include "ad3.pxi"
include "search.pxi"
include "problem.pxi"
