"""The compiled part of the index. Each file below may use the names of the others."""

include "item.pxi"
include "space.pxi"
include "segment.pxi"
include "shortlist.pxi"
include "search.pxi"
include "contents.pxi"
include "state.pxi"
