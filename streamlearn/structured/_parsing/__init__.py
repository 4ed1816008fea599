"""The parts of the parser: the features of a tree, their weights, and the decoders."""
