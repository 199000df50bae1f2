"""What it would cost to make Θ meet its constraints exactly.

A Θ in floating point nearly always misses an equality, and may gain by it, so its objective alone
bounds nothing. With the constraints written as (I − Θᵀ) Q = 0 for a basis Q, the matrix

    Θ + Q (QᵀQ)⁻¹ Nᵀ,   where N = (I − Θᵀ) Q,

meets them. Each function here encloses a bound on what that change adds to the objective.
"""

import numpy as np

from mossart_opt.problem import Floats
from mossart_opt.reference.blocks import Tall, in_blocks
from mossart_opt.reference.formulas import LossFormulas, RowNorm
from mossart_opt.reference.products import gram_matrix, product_norms
from mossart_opt.reference.rounding import TINY, Arithmetic, Ball, gamma


def cost_of_column_sums(
    lifted: Tall[Floats],
    residual: Tall[Ball],
    loss: LossFormulas,
    norm: RowNorm,
    lam: float,
    arithmetic: Arithmetic,
) -> Ball:
    """Enclose the cost of the affine constraint alone, where Q is a column of ones.

    Each of the n rows of Θ gains d / n, where d is what the column sums lack. That costs at most
    λ‖d‖ in penalty, and moves the fit of sample t by d_t times the mean sample, which far from the
    origin can be a long way.
    """
    n = lifted.shape[0]
    total = arithmetic.sum(
        arithmetic.inner(Ball(block[:, :-1].T), Ball(block[:, -1:].T))
        for _, block in lifted.blocks()
    )
    mean = Ball(total.mid / n, (total.error + gamma(1) * abs(total.mid)) / n + TINY)
    lacks, errors, costs = np.empty(n), np.empty(n), []
    for rows, block in residual.blocks():
        before, lack = block.at(..., slice(-1)), block.at(..., slice(-1, None))
        after = arithmetic.add(before, arithmetic.inner(lack, mean).negated())
        change = arithmetic.add(loss.enclose(after), loss.enclose(before).negated())
        costs.append(arithmetic.dot(norm.weights[rows], change))
        lacks[rows], errors[rows] = lack.mid[:, 0], lack.error[:, 0]
    penalty = arithmetic.dot(np.array([lam]), norm.enclose(Ball(lacks[None], errors[None])))
    return arithmetic.sum([penalty, *costs])


def cost_of_exact_fit(
    samples: Tall[Floats],
    residual: Tall[Ball],
    whitener: Floats,
    norm: RowNorm,
    lam: float,
    arithmetic: Arithmetic,
) -> Ball:
    """Enclose the cost of the exact loss, where Q = samples @ whitener has p columns.

    Q is only nearly orthonormal. If ‖QᵀQ − I‖₂ ≤ α < 1, then row i of Θ gains N (q_i + z_i), with
    ‖z_i‖₂ ≤ ‖q_i‖₂ α / (1 − α). Let ν_j be the norm of column j of N, of either sign. The first
    parts cost at most Σ_j ν_j Σ_i |Q_ij|, and the second ‖ν‖₂ Σ_i ‖z_i‖₂, where
    Σ_i ‖q_i‖₂ ≤ √(np(1 + α)).
    """
    n, p = samples.shape[0], whitener.shape[1]
    if not p:  # all features are 0
        return Ball(np.zeros(1))

    def whiten(block: Ball) -> Ball:
        return arithmetic.inner(block, Ball(whitener.T))

    gram, column_sums = Ball(np.zeros((p, p))), np.zeros(p)
    for _, block in samples.map(Ball).map(whiten, p).blocks():
        gram = arithmetic.add(gram, gram_matrix(block, block, arithmetic))
        column_sums += np.einsum("ij->j", abs(block.mid) + block.error)
    # The 2-norm of a symmetric matrix is at most its largest absolute row sum.
    alpha = (1 + gamma(p + 2)) * (abs(gram.mid - np.eye(p)) + gram.error).sum(axis=1).max()
    if not alpha < 0.9:
        return Ball(np.zeros(1), np.full(1, np.inf))

    # A user's norm may tell x from −x.
    units = np.eye(p) if norm.built_in else np.vstack([np.eye(p), -np.eye(p)])
    norms = product_norms(in_blocks(units).map(Ball), residual.map(whiten, p), norm, arithmetic)
    columns = Ball(*(part.reshape(-1, p).max(axis=0) for part in (norms.mid, norms.error)))
    length = np.hypot.reduce(columns.mid + columns.error, initial=0.0)
    second_parts = 2 * length * np.sqrt(n * p * (1 + alpha)) * alpha / (1 - alpha)
    cost = arithmetic.dot((1 + gamma(n + 2)) * column_sums, columns).widened(second_parts)
    return arithmetic.dot(np.array([lam]), cost)
