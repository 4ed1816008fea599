"""The report: one web page, with its charts drawn in it, and no script."""
