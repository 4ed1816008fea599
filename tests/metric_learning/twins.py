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


def pola(U, signs):
    M, mu = np.eye(U.shape[1]), 1.0
    for u, y in zip(U, signs, strict=True):
        step = y * max(0, 1 - y * (mu - u @ M @ u)) / ((u @ u) ** 2 + 1)
        M, mu = spectral(M - step * np.outer(u, u), lambda w: w.clip(0)), max(mu + step, 1)
    return M, mu


def itml(U, signs, gamma, upper, lower):
    """Algorithm 1 of Davis et al., seeing each constraint once."""
    M = np.eye(U.shape[1])
    for u, y in zip(U, signs, strict=True):
        p, bound = u @ M @ u, upper if y > 0 else lower
        alpha = min(0, y * gamma / (1 + gamma) * (1 / p - 1 / bound))
        M = M + y * alpha / (1 - y * alpha * p) * np.outer(M @ u, M @ u)
    return M


def lmnn(triplets, eta, pull):
    log_M, unit = np.zeros((triplets.shape[2],) * 2), 0.0
    for t, (near, far) in enumerate(triplets, 1):
        M, length = spectral(log_M, np.exp), (near @ near + far @ far) / 2
        unit += (length / 2 - unit) / t
        push = (1 - pull) * (far @ M @ far < near @ M @ near + unit)
        rank = np.linalg.matrix_rank(log_M, tol=1e-11)
        rate = eta * np.sqrt((rank + 1) / 16) * t**-0.25 / max(length, unit)
        log_M -= rate * ((pull + push) * np.outer(near, near) - push * np.outer(far, far))
    return spectral(log_M, np.exp)


def adaptive(X, Z, signs, loss, eta, rho):
    """The default step on dense pairs: running scales, relevance, and a unit-free von Neumann."""
    n = X.shape[1]
    log_M, mu, unit, share = np.zeros((n, n)), 1.0, 0.0, 0.5
    gaps, relevance = {1: np.zeros(n), -1: np.zeros(n)}, np.ones(n)
    rows = np.stack([X, Z], axis=1).reshape(-1, n)
    for t, y in enumerate(signs, 1):
        fading = (1 - 1 / 5000) ** np.arange(2 * t)[::-1]
        deviations = np.sqrt(np.diag(np.cov(rows[: 2 * t].T, aweights=fading, ddof=0)))
        standard = (X[t - 1] - Z[t - 1]) / deviations
        u = standard * relevance
        unit += (u @ u / 2 - unit) / t
        rate = eta * np.sqrt((np.linalg.matrix_rank(log_M, tol=1e-11) + 1) / 16) * t**-0.25
        step = y * rate * SLOPES[loss](y * (mu - u @ spectral(log_M, np.exp) @ u / unit))
        log_M -= step / max(u @ u, unit) * np.outer(u, u)
        log_M = spectral(log_M, lambda w, tau=rate * rho: w - w.clip(-tau, tau))
        mu = max(mu + step, 1)
        if -y not in signs[:t]:
            continue
        share += ((y > 0) - share) / (t + 2)
        weight = 0.5 / (share if y > 0 else 1 - share)
        gaps = {kind: total * (1 - weight / 1000) for kind, total in gaps.items()}
        gaps[y] += weight * np.abs(standard).clip(max=4)
        relevance = np.minimum((gaps[-1] + 20) / (gaps[1] + 20), 2.5) ** 3
    factors = relevance / deviations
    return spectral(log_M, np.exp) * np.outer(factors, factors), mu * unit
