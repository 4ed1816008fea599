"""The stored rows, the search among them, and the pairs that they give the distance."""
