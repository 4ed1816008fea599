"""The state and the solvers behind the sparse regressors and classifiers."""
