"""The way in: documents, their labels, and the weights of their words."""
