"""The state of a linear model: all that stands between its rows and its solver."""
