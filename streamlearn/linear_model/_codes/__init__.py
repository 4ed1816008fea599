"""The state and the code behind `OutputCodeClassifier`."""
