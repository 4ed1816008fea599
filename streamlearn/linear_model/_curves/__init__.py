"""The state and the splines behind `AdditiveRegressor`."""
