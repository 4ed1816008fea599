"""The convex problems behind the models, solved by CVXPY."""

import cvxpy as cp
import numpy as np


def stc_optimum(model, coding):
    """The least objective of the problem that a `Coding` describes."""
    column = {word: j for j, word in enumerate(model.vocabulary)}
    beta = model.components[:, [column[word] for word in coding.weights]].T
    w = np.array(list(coding.weights.values()))
    theta, gaps = cp.Variable(beta.shape[1], nonneg=True), cp.Variable(beta.shape)
    # Scaled so that the solver sees numbers near 1.
    s = cp.vstack([theta] * len(w)) + gaps / np.sqrt(coding.coupling)
    mean = beta.mean(axis=1)
    relative = cp.sum(cp.multiply(s, beta / mean[:, None]), axis=1)
    fit = mean @ relative - w @ cp.log(relative) - w @ np.log(mean)
    sparsity = coding.document_penalty * cp.sum(theta) + coding.word_penalty * cp.sum(s)
    problem = cp.Problem(cp.Minimize(fit + sparsity + cp.sum_squares(gaps)), [s >= 0])
    return problem.solve(cp.CLARABEL)


def sage_loss(eta, counts, background):
    """The negative log likelihood of counts under the background, tilted by eta."""
    return -counts @ eta + counts.sum() * cp.log_sum_exp(np.log(background) + eta)
