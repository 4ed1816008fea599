"""The lock, the input and the questions of metric learners and neighbour models."""
