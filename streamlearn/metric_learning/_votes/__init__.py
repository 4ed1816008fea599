"""Ways to turn the neighbours of a row into an answer."""
