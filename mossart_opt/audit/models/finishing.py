"""What some models add to the generator's arrays: an exact λ_max, or data that must agree."""

import math
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from mossart_opt.audit.instances.plans import Plan
from mossart_opt.audit.models.invariances import size_of
from mossart_opt.audit.results import Data


def lasso(data: dict[str, Any], plan: Plan) -> Data:
    """Set λ as a share of the least at which every coefficient is 0."""
    features, targets = data["features"], data["targets"]
    correlations = np.linalg.norm(features.T @ targets.reshape(len(targets), -1), axis=1)
    return data | {"lam": plan.ratio * size_of(correlations)}


def svm(data: dict[str, Any], plan: Plan) -> Data:
    """Let a small λ stand for a large cost."""
    return data | {"cost": 0.1 / (plan.ratio * size_of(plan.felt(data["features"])) ** 2)}


def ds3(data: dict[str, Any], plan: Plan) -> Data:
    """Make half of the square costs distances."""
    costs = data["costs"]
    if len(set(costs.shape)) == 1 and plan.random("distances").random_sample() < 0.5:
        costs = cdist(costs, costs, "cityblock")
    return {"costs": costs, "lam": plan.ratio * size_of(costs)}


def robust_pca(data: dict[str, Any], plan: Plan) -> Data:
    """Place λ between 1/‖sign D‖₂, up to which L = 0 is optimal, and 1, from which L = D is."""
    least = 1 / (float(np.linalg.norm(np.sign(data["matrix"]), 2)) or 1.0)
    return data | {"lam": least ** (1 + math.log10(plan.ratio) / 2.5)}


def nuclear_norm(data: dict[str, Any], plan: Plan) -> Data:
    """Measure a matrix of small whole numbers, so that the measurements agree."""
    rng, operator = plan.random("truth"), data["operator"]
    left, right = (rng.randint(-2, 3, (length, 2)) for length in operator.shape[1:])
    values, noise = _blurred(np.tensordot(operator, left @ right.T), plan)
    return {"operator": operator, "values": values, "noise": noise}


def matrix_completion(data: dict[str, Any], plan: Plan) -> Data:
    """Reveal some of the cells."""
    rng, cells = plan.random("known"), np.zeros_like(data["cells"])
    known = rng.random_sample(cells.shape) < rng.uniform(0.3, 1)
    known.flat[rng.randint(known.size)] = True
    cells[known], noise = _blurred(data["cells"][known], plan)
    return {"cells": cells, "known": known.astype(np.int64), "noise": noise}


def _blurred(values: Any, plan: Plan) -> tuple[Any, float]:
    """Return exact values half of the time, and else noisy ones with a radius that covers that."""
    rng = plan.random("noise")
    if rng.random_sample() < 0.5:
        return values, 0.0
    noise, error = (
        max(plan.ratio, 1e-3) * float(np.linalg.norm(values)),
        rng.normal(size=len(values)),
    )
    return values + 0.5 * noise * error / np.linalg.norm(error), noise
