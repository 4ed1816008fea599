"""The asv suite, comparisons with peers, and the data that they read."""
