"""Boosted trees on a window's rows. Each file below may use the names of the others."""

include "table.pxi"
include "grower.pxi"
include "boosting.pxi"
include "losses.pxi"
