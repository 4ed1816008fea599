"""Plain NumPy versions of the update rules, with a full decomposition at every step."""

import numpy as np

SLOPES = {
    "hinge": lambda m: float(m < 1),
    "squared": lambda m: max(1 - m, 0),
    "logistic": lambda m: 1 / (1 + np.exp(m)),
    "exponential": lambda m: np.exp(-m),
}


def spectral(A, function):
    w, V = np.linalg.eigh(A)
    return V * function(w) @ V.T


def random_pairs(seed, n_pairs, n, spread=0.4):
    """Pairs that are similar when their first two features are close."""
    X, Z = np.random.default_rng(seed).normal(size=(2, n_pairs, n)) * spread
    gaps = np.abs(X - Z)[:, :2].sum(axis=1)
    return X, Z, np.where(gaps < np.median(gaps), 1, -1)


def published(U, signs, loss, divergence, eta, rho, signed=False):
    M, mu = np.eye(U.shape[1]), 1.0
    for t, (u, y) in enumerate(zip(U, signs, strict=True), 1):
        rate = eta / np.sqrt(t)
        step, tau = rate * y * SLOPES[loss](y * (mu - u @ M @ u)), rate * rho
        if divergence == "frobenius":
            M = spectral(M - step * np.outer(u, u), lambda w, tau=tau: np.maximum(w - tau, 0))
            mu += step
        elif divergence == "von_neumann":
            w, V = np.linalg.eigh(spectral(M, np.log) - step * np.outer(u, u))
            w = np.sign(w) * np.maximum(np.abs(w) - tau, 0) if signed else np.maximum(w - tau, 0)
            M = V * np.exp(w) @ V.T
            mu *= np.exp(step)
        else:
            capped = max(step, -0.5 / (u @ M @ u))
            M = np.linalg.inv(np.linalg.inv(M) + capped * np.outer(u, u) + tau * np.eye(len(u)))
            mu = 1 / max(1 / mu - step, 0.5 / mu)
        mu = max(mu, 1)
    return M, mu
