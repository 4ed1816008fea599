"""Which subject each topic number stands for: how that changes, and the record of it."""
