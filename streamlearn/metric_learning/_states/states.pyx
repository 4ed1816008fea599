"""The states of metric learners and neighbour models. The files below share their names."""

include "intake.pxi"
include "listing.pxi"
include "identity.pxi"
include "metric_state.pxi"
include "neighbor_state.pxi"
