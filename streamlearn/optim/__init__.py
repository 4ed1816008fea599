"""Solvers for a loss plus any penalty. The models in `linear_model` choose among them."""

from streamlearn.optim._batch import Report, minimize

__all__ = ["Report", "minimize"]
