"""RASL: align images by making their stack low-rank. This is Eq. 16.

See Peng, Ganesh, Wright, Xu and Ma (2012), "RASL: robust alignment by sparse and low-rank
decomposition for linearly correlated images", IEEE Trans. Pattern Anal. Mach. Intell. 34.

The iteration is robust PCA's, with one more step: the transforms move the matrix along the dual
variable, by Gauss–Newton. Where Peng et al. solve each linearised problem afresh, here the iterate
carries over and the images are warped again every few iterations, from blurred to sharp.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from mossart_opt.compressed.inputs import shape_of
from mossart_opt.compressed.rpca import Decomposition, choose_lam, errors_prox_move, robust_pca
from mossart_opt.compressed.spectral import Shrinkage
from mossart_opt.compressed.splitting import ARRAYS_HELD
from mossart_opt.compressed.warps import GROUPS, Frame, Tangent, unit_rows, warp
from mossart_opt.problem import Floats, Indices, InputError, check_choice, check_positive
from mossart_opt.problem.bounds import ConvergenceWarning
from mossart_opt.problem.checks import check_count, check_magnitude, check_matrix, check_memory
from mossart_opt.solver.threads import one_blas_thread

#: The threshold on singular values is a share of ‖stack‖_F. It falls fast to a fine value, at which
#: images may settle, and then slowly, which damps those that keep swinging.
_FIRST_STEP, _FINE_STEP, _LAST_STEP = 0.25, 0.02, 0.005
_ITERATIONS_A_WARP = 3
#: Images have settled when a round moves them less than this many pixels, on average.
#: Perspective is weakly determined, so an image can creep a long way at the usual speed.
_SETTLED, _SETTLED_IN_PERSPECTIVE = 0.02, 0.002
_LEAST_SIDE = 4


@dataclass(frozen=True, eq=False)
class Alignment:
    """Aligned images, and the robust PCA of their stack.

    Attributes
    ----------
    images : (n, h, w) array
        In the common frame, and in the units of the input.
    transforms : (n, 3, 3) array
        Each takes a pixel (x, y, 1) of the frame to its place in the input image.
    parts : Decomposition
        Of the aligned images as rows of length 1. Its certificate is for these transforms: the
        problem in the transforms is not convex, so nothing says that they are the best.
    held : array of integers
        The images that ended at the limit of their move. They need a wider limit, or do not
        belong in the stack.
    converged : bool
        Whether the images had stopped moving.
    rounds : int
        How many times the images were warped.
    """

    images: Floats = field(repr=False)
    transforms: Floats = field(repr=False)
    parts: Decomposition
    held: Indices = field(repr=False)
    converged: bool
    rounds: int

    @property
    def low_rank(self) -> Floats:
        """The low-rank part of ``images``: (n, h, w)."""
        return (self.parts.low_rank * unit_rows(self.images)[1]).reshape(self.images.shape)

    @property
    def sparse(self) -> Floats:
        """The rest of ``images``: (n, h, w)."""
        return self.images - self.low_rank


def align_images(
    images: ArrayLike,
    group: str = "affine",
    *,
    margin: int | None = None,
    start: ArrayLike | None = None,
    max_strain: float = 0.2,
    lam: float | None = None,
    tol: float = 1e-3,
    max_rounds: int = 100,
    on_round: Callable[[int], object] | None = None,
) -> Alignment:
    """Minimise ‖L‖_* + λ‖images ∘ τ − L‖₁ over L and a transform τ_i an image.

    As it stands, that is least where every image is zoomed onto a plain patch, and on varied images
    descent does go there. So the moves sum to zero, each is limited, and they are steered by images
    of mean 0 and length 1, among which a plain patch is nothing special.

    Parameters
    ----------
    images : (n, H, W) array
        Grey images of one kind of object, each within about a tenth of its size of its place.
    group : {"translation", "euclidean", "similarity", "affine", "projective"}
    margin : int, optional
        The frame leaves out this many pixels on each side, and may shift or turn by that many
        plus about a tenth of its width. By default a tenth of the shorter side.
    start : (n, 3, 3) array, optional
        Transforms to start from, such as those of a detector. By default the centred frame.
    max_strain : float
        How far an image may be stretched or sheared from its start: 0.2 allows a zoom of about 20%.
    lam, tol : float, optional
        As in `robust_pca`.
    max_rounds : int
        For each level of blur. Images that are then still moving raise a `ConvergenceWarning`.
    on_round : callable, optional
        Called with the number of rounds so far.
    """
    check_choice("group", group, GROUPS)
    check_positive("tol", tol)
    check_positive("max_strain", max_strain)
    check_count("max_rounds", max_rounds)
    stack = _check_images(images)
    n, height, width = stack.shape
    margin = min(height, width) // 10 if margin is None else check_count("margin", margin, 0)
    shape = height - 2 * margin, width - 2 * margin
    if min(shape) < _LEAST_SIDE:
        raise InputError(
            f"Images of {height} × {width} pixels with a margin of {margin} leave a frame under "
            f"{_LEAST_SIDE} pixels wide. Pass larger images, or a smaller margin."
        )
    lam = choose_lam(lam, (n, math.prod(shape)))
    transforms = _check_start(start, n, margin)
    unit = float(np.abs(stack).max()) or 1.0
    frame = Frame(shape, group)
    limits = np.array([margin + frame.radius / 4, max_strain * frame.radius])
    descent, rounds = _Descent(transforms, frame, lam, limits), 0
    with one_blas_thread():
        for blur in _blurs(min(shape)):
            blurred = gaussian_filter(stack / unit, (0, blur, blur), mode="nearest")
            for converged in islice(descent.rounds(blurred, 1 + blur), max_rounds):
                rounds += 1
                if on_round is not None:
                    on_round(rounds)
                if converged:
                    break
    transforms = descent.transforms
    if not converged:
        message = f"The images still move after {max_rounds} rounds. Raise max_rounds, or choose a "
        warnings.warn(message + "smaller group.", ConvergenceWarning, stacklevel=2)
    aligned = warp(stack, transforms, shape)
    parts = robust_pca(unit_rows(aligned / unit)[0], lam, tol=tol)
    return Alignment(aligned, transforms, parts, np.flatnonzero(descent.held), converged, rounds)


class _Descent:
    """The transforms, as moves from their start, and the iteration that improves them."""

    def __init__(self, start: Floats, frame: Frame, lam: float, limits: Floats) -> None:
        self.transforms, self.held = start, np.zeros(len(start), dtype=bool)
        self._start, self._frame, self._lam, self._limits = start, frame, lam, limits
        self._moves = np.zeros((len(start), frame.flows.shape[1]))

    def rounds(self, images: Floats, reach: float) -> Iterator[bool]:
        """Linearise, iterate and move, without end, and yield whether the images have settled.

        The linearisation is trusted for ``reach`` pixels.
        """
        frame, shrink, share = self._frame, Shrinkage(), _FIRST_STEP
        tangent = Tangent(warp(images, self.transforms, frame.shape), frame)
        point, (n, d) = tangent.rows, tangent.rows.shape
        perspective = len(self._moves.T) == len(GROUPS["projective"])
        settled = _SETTLED_IN_PERSPECTIVE if perspective else _SETTLED
        while True:
            matrix = tangent.rows.copy()
            step, moves = share * math.sqrt(n), np.zeros_like(self._moves)
            for _ in range(_ITERATIONS_A_WARP):
                low_rank = shrink(point, step) if n <= d else shrink(point.T, step).T
                reflected = 2 * low_rank - point
                move = -tangent.fit(errors_prox_move(matrix, reflected, self._lam * step))
                moves += move
                matrix += tangent.effect(move)
                point = low_rank + errors_prox_move(matrix, reflected, self._lam * step)
            travel = self._move(moves / np.maximum(frame.travel(moves) / reach, 1.0)[:, None])
            yield share <= _FINE_STEP and travel < settled * reach
            before, share = share, max(share * (0.6 if share > _FINE_STEP else 0.95), _LAST_STEP)
            point = low_rank + (point - low_rank) * (share / before)
            tangent = Tangent(warp(images, self.transforms, frame.shape), frame)

    def _move(self, moves: Floats) -> float:
        """Make the moves as far as the limits allow, and return their mean travel."""
        frame, before = self._frame, self._moves
        self._moves, self.held = frame.confine(before + moves, self._limits)
        self.transforms = frame.compose(self._start, self._moves)
        return float(frame.travel(self._moves - before).mean())


def _blurs(side: int) -> list[float]:
    """Return Gaussian widths that halve from a sixteenth of the frame to about a pixel, then 0."""
    widths = side / 16 / 2.0 ** np.arange(side.bit_length())
    return [*widths[widths >= 0.75].tolist(), 0.0]


def _check_images(images: ArrayLike) -> Floats:
    try:
        stack = np.asanyarray(images)
    except ValueError:
        raise InputError("The images differ in size. Crop or pad them to one size.") from None
    if stack.ndim != 3 or len(stack) < 2:
        raise InputError(
            f"images has shape {stack.shape}. Pass two or more grey images, as (n, height, width): "
            "reshape rows of pixels, and average colour channels."
        )
    check_memory(8.0 * (ARRAYS_HELD + 4) * stack.size, "Alignment", "Pass fewer or smaller images.")
    rows = check_matrix(stack.reshape(len(stack), -1), "images, with an image a row,")
    check_magnitude(rows, "images")
    return rows.astype(np.float64, copy=False).reshape(stack.shape)


def _check_start(start: ArrayLike | None, n: int, margin: int) -> Floats:
    if start is None:
        return np.tile([[1.0, 0.0, margin], [0.0, 1.0, margin], [0.0, 0.0, 1.0]], (n, 1, 1))
    if shape_of(start, "start") != (n, 3, 3):
        raise InputError(f"start has shape {np.shape(start)}. Pass a matrix an image: ({n}, 3, 3).")
    transforms = check_matrix(np.reshape(start, (n, 9)), "start").astype(float).reshape(n, 3, 3)
    if len(bad := np.flatnonzero((np.linalg.det(transforms) == 0) | (transforms[:, 2, 2] == 0))):
        raise InputError(f"start[{bad[0]}] is singular. An affine map's last row is (0, 0, 1).")
    return transforms
