"""The items of a `SimilarityIndex`, the distance between them, and the search for the nearest."""
