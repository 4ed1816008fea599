"""The rank-one update of a symmetric eigendecomposition, and soft-thresholding."""

from streamlearn.linalg._functions import rank_one_update, soft_threshold

__all__ = ["rank_one_update", "soft_threshold"]
