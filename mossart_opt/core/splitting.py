"""Step sizes and acceleration for splitting methods, which iterate z ← T(z).

None of them is trusted: a method's bounds hold whatever its iterate.
"""

import math

import numpy as np

from mossart_opt.core.method import Saved
from mossart_opt.problem import Floats


def balance(rho: float, primal_move: float, dual_move: float, limit: float = 10.0) -> float:
    """Return ρ · √(‖Δy‖ / (ρ‖Δx‖)), limited to a factor of ``limit``.

    That is the geometric mean of ρ and the value at which x and y/ρ would have moved equally far:
    the primal weight update of Applegate et al. (2021), "Practical large-scale linear programming
    using primal-dual hybrid gradient", NeurIPS 34.
    """
    primal, dual, most = rho * primal_move, dual_move, limit**2
    if primal == dual:
        return rho
    return rho * math.sqrt(max(dual, primal / most) / max(primal, dual / most))


def balance_each(rho: Floats, primal_moves: Floats, dual_moves: Floats) -> Floats:
    """Return `balance` of each of many step sizes, as of the columns of one problem.

    A move counts as at least a tenth of the typical one, so that those which hardly matter, or are
    only rounding error, change nothing.
    """
    primal, dual = primal_moves * np.sqrt(rho), dual_moves / np.sqrt(rho)
    floor = 0.1 * math.sqrt((primal @ primal + dual @ dual) / len(rho)) + 1e-300
    return np.asarray(rho * np.sqrt((dual + floor) / (primal + floor)).clip(0.1, 10.0))


def halpern(image: Floats, anchor: Floats, count: int) -> None:
    """Draw the ``count``-th image since a restart towards ``anchor``, where that began, in place.

    The anchor's weight is 1 / (count + 1): Halpern (1967), "Fixed points of nonexpanding maps",
    Bull. Amer. Math. Soc. 73. It lets a full reflection converge, as in Lu and Yang (2024),
    "Restarted Halpern PDHG for linear programming", arXiv:2407.16144.
    """
    image -= anchor
    image *= count / (count + 1)
    image += anchor


class Anderson(Saved):
    """Type-II Anderson acceleration, which takes back an extrapolation that doubles the residual.

    See Walker and Ni (2011), "Anderson acceleration for fixed-point iterations", SIAM J. Numer.
    Anal. 49. It keeps 2 · ``memory`` arrays of ``size`` cells.
    """

    def __init__(self, size: int, memory: int) -> None:
        self._moves, self._images = np.zeros((2, memory, size))
        self._gram = np.zeros((memory, memory))
        self._last: tuple[Floats, Floats, float] | None = None
        self._count = 0

    def restart(self) -> None:
        """Forget all earlier steps."""
        self._last, self._count = None, 0

    def advance(self, point: Floats, move: Floats, residual: float) -> Floats:
        """Return the next point, given T(point) − point and the fixed-point residual."""
        image = point + move
        last, self._last = self._last, (image, move, residual)
        if last is None:
            return image
        if self._count and residual > 2 * last[2]:
            self.restart()
            return last[0]
        slot = self._count % len(self._gram)
        self._count += 1
        used = min(self._count, len(self._gram))
        np.subtract(image.ravel(), last[0].ravel(), out=self._images[slot])
        np.subtract(move.ravel(), last[1].ravel(), out=self._moves[slot])
        moves = self._moves[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = moves @ moves[slot]
        gram = self._gram[:used, :used]
        ridge = 1e-10 * np.trace(gram) + 1e-6 * residual**2 + 1e-300
        weights = np.linalg.solve(gram + ridge * np.eye(used), moves @ move.ravel())
        return image - (weights @ self._images[:used]).reshape(image.shape)
