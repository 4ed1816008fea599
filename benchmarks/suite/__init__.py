"""Time, peak memory and error for asv, on data that is generated or bundled with river."""

import sys
from pathlib import Path

# For the generators in `benchmarks`. It comes last, so that a version that asv installed is used.
sys.path.append(str(Path(__file__).parents[2]))
