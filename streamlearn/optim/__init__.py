"""Solvers for a loss plus any penalty."""
