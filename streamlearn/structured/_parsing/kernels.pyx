"""The one extension of the parser. Each file below may use the names of the others."""

include "../_key_table.pxi"
include "parts.pxi"
include "weights.pxi"
include "labeller.pxi"
include "second_order.pxi"
include "state.pxi"
