"""The states of metric learners and neighbour models. Each file below may use the names of the others."""

include "intake.pxi"
include "listing.pxi"
include "identity.pxi"
include "metric_state.pxi"
include "neighbor_state.pxi"
