"""Time, peak memory and error for asv, on data that is generated or bundled with river."""
