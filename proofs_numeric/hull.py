"""The vertices of the symmetrised convex hull, and the block form that Corollary 1 gives Θ."""

from collections.abc import Iterator
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from mossart_opt.problem import (
    FactoredTheta,
    Floats,
    Indices,
    InputError,
    SparseTheta,
    Theta,
    check_matrix,
    check_positive,
    row_blocks,
)
from mossart_opt.problem.checks import check_shape
from mossart_opt.proofs_numeric.evidence import Undecided


@dataclass(frozen=True, eq=False)
class Hull:
    """Where each sample lies in conv(±samples). Each attribute holds ascending row numbers.

    Attributes
    ----------
    vertices
        Of several samples that are equal up to sign, only the first.
    boundary
        On the surface without adding a vertex: inside a face, or a copy of a vertex up to sign.
    interior
        Strictly inside, within the samples' span. No optimal Θ selects these, unless the
        formulation is affine.
    """

    vertices: Indices
    boundary: Indices
    interior: Indices

    @property
    def general_position(self) -> bool:
        """Whether the hypothesis of Theorem 2 for ℓ1,1 is met: ``boundary`` is empty."""
        return not len(self.boundary)


def symmetric_hull(features: ArrayLike, *, tol: float = 1e-6) -> Hull:
    """Sort samples into vertices, boundary and interior of conv(±samples), by linear programs.

    It takes at most two LPs a sample, each with one constraint for each likely vertex.

    Parameters
    ----------
    features : (n, r) array
    tol : float
        A sample counts as on the boundary if scaling it by 1 ± tol would put it there.
    """
    if check_positive("tol", tol) >= 1:
        raise InputError(f"tol is a relative distance, and must be below 1, not {tol!r}.")
    points = _whitened(check_matrix(features))
    polar = _Polar(points, tol)
    # Outermost first, so that most samples fall inside the hull of the few before them.
    for sample in np.argsort(-np.einsum("ij,ij->i", points, points)):
        if polar.gauge(sample) >= 1 - tol:
            polar.add(sample)
    gauges = np.zeros(len(points))
    for sample in sorted(polar.slots, reverse=True):  # last first: the first copy stays a vertex
        polar.switch(sample, on=False)
        gauges[sample] = polar.gauge(sample)
        polar.switch(sample, on=gauges[sample] > 1 + tol)
    kinds = (gauges > 1 + tol, np.abs(gauges - 1) <= tol, gauges < 1 - tol)
    return Hull(*map(np.flatnonzero, kinds))


def _whitened(features: Floats) -> Floats:
    """Map the samples linearly, which keeps vertices, to orthogonal columns of mean square 1."""
    largest = np.abs(features).max(axis=0).astype(np.float64)
    scaled = features / np.where(largest > 0, largest, 1.0)
    left, values, _ = np.linalg.svd(scaled, full_matrices=False)
    rank = np.count_nonzero(values > values[0] * max(8 * np.finfo(features.dtype).eps, 1e-14))
    return np.asarray(left[:, :rank] * np.sqrt(len(features)))


class _Polar:
    """The polytope {h : |⟨p, h⟩| ≤ 1 for the points p that are switched on}, warm in HiGHS."""

    def __init__(self, points: Floats, tol: float) -> None:
        self.points, self.tol = points, tol
        self.slots: dict[int, int] = {}
        self.active = np.zeros_like(points)
        self.columns = np.arange(points.shape[1], dtype=np.int32)
        self.highs = highspy.Highs()
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("presolve", "off")
        for side in ("primal", "dual"):
            self.highs.setOptionValue(f"{side}_feasibility_tolerance", 1e-9)
        # On whitened points, any h whose products are at most 2 has |h| ≤ 2. So this box keeps
        # the LPs bounded and never moves a gauge across 1 ± tol.
        box = np.full(len(self.columns), 2.0)
        self.highs.addVars(len(box), -box, box)

    def add(self, sample: int) -> None:
        self.active[len(self.slots)] = self.points[sample]
        self.slots[sample] = len(self.slots)
        self.highs.addRow(-1.0, 1.0, len(self.columns), self.columns, self.points[sample])

    def switch(self, sample: int, *, on: bool) -> None:
        bound = 1.0 if on else highspy.kHighsInf
        self.highs.changeRowBounds(self.slots[sample], -bound, bound)
        self.active[self.slots[sample]] = self.points[sample] * on

    def gauge(self, sample: int) -> float:
        """Return max ⟨point, h⟩: below 1 inside the hull, and 2 for "plainly outside"."""
        point = self.points[sample]
        if not point.any():
            return 0.0
        largest = np.abs(self.active[: len(self.slots)] @ point).max(initial=0.0)
        if point @ point > max(largest * (1 + self.tol), 1e-18):  # the point exposes itself
            return 2.0
        self.highs.changeColsCost(len(self.columns), self.columns, -point)
        self.highs.run()
        if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise Undecided(f"HiGHS could not place sample {sample} in the hull.")
        return float(-self.highs.getObjectiveValue())


@dataclass(frozen=True, eq=False)
class BlockForm:
    """Whether ``theta[np.ix_(rows, columns)]`` is [[Θ̃, I], [0, 0]].

    Attributes
    ----------
    holds : bool
    defect : float
        The largest entry by which the identity block or a zero block is missed.
    reason : str
        Which entry that is, if the form does not hold.
    vertices : (v,) array of integers
        The samples of the identity block.
    rows, columns : (n,) arrays of integers
        The permutations.
    """

    holds: bool
    defect: float
    reason: str
    vertices: Indices
    rows: Indices
    columns: Indices

    def __bool__(self) -> bool:
        return self.holds


def block_form(
    theta: ArrayLike | Theta, features: ArrayLike | None = None, *, tol: float = 1e-3
) -> BlockForm:
    """Test whether Θ has the form of Corollary 1, and recover its permutation.

    Parameters
    ----------
    theta : (n, n) array, SciPy sparse matrix, or the ``theta`` of a `Solution`
    features : (n, r) array, optional
        If given, the identity block must lie on the hull's vertices. Otherwise it must lie on
        the non-zero rows of Θ. That Θ reproduces the features is not tested.
    tol : float
        Entries within this of 0 or 1 count as such.
    """
    if check_positive("tol", tol) >= 0.5:
        raise InputError(f"tol must be below 0.5, to tell 0 from 1, not {tol!r}.")
    matrix = _square(theta)
    n = matrix.shape[0]
    stored = _stored_rows(matrix)
    if features is None:
        chosen = [i for i, row in _rows(matrix, stored) if np.abs(row).max() > tol]
        vertices = np.array(chosen, np.intp)
    elif len(features := check_matrix(features)) != n:
        raise InputError(f"theta is {n} × {n}, but features has {len(features)} rows. Pass (n, r).")
    else:
        vertices = symmetric_hull(features).vertices
    is_vertex = np.isin(np.arange(n), vertices)
    defect, reason = 0.0, ""
    for i, row in _rows(matrix, np.union1d(stored, vertices)):
        wanted = np.where(is_vertex, np.arange(n) == i, row) if is_vertex[i] else np.zeros(n)
        t = np.abs(row - wanted).argmax()
        if (miss := abs(row[t] - wanted[t])) > defect:
            defect, reason = miss, f"Θ[{i}, {t}] is {row[t]:.4g} instead of {wanted[t]:g}."
    if not len(vertices):
        defect, reason = 1.0, "There is no identity block: no row is selected."
    holds, others = bool(defect <= tol), np.flatnonzero(~is_vertex)
    orders = np.concatenate([vertices, others]), np.concatenate([others, vertices])
    return BlockForm(holds, float(defect), "" if holds else reason, vertices, *orders)


def _square(theta: ArrayLike | Theta) -> Floats | Theta:
    matrix: Floats | Theta
    if isinstance(theta, FactoredTheta | SparseTheta):
        matrix = theta
    elif issparse(theta):
        check_shape(np.shape(theta), "theta")
        if np.iscomplexobj(theta):
            raise InputError("theta holds complex numbers. Pass the real matrix Θ.")
        matrix = SparseTheta(csr_array(theta, dtype=np.float64))
    else:
        matrix = check_matrix(theta, "theta")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"theta has shape {matrix.shape}. Pass the square matrix Θ.")
    return matrix


def _stored_rows(theta: Floats | Theta) -> Indices:
    """Return the rows that may be other than 0, so that a sparse Θ does not cost n²."""
    if isinstance(theta, SparseTheta):
        return np.flatnonzero(np.diff(theta.matrix.indptr))
    return np.sort(theta.indices) if isinstance(theta, FactoredTheta) else np.arange(len(theta))


def _rows(theta: Floats | Theta, wanted: Indices) -> Iterator[tuple[int, Floats]]:
    """Yield the wanted rows of Θ with their numbers, holding few at a time."""
    for part in row_blocks(len(wanted), theta.shape[0], cells=2**22):
        block = wanted[part]
        rows = theta[block] if isinstance(theta, np.ndarray) else theta.rows(block)
        if not np.isfinite(rows).all():
            raise InputError("theta holds NaN or infinity. Pass the Θ of a finished solve.")
        yield from zip(block.tolist(), rows, strict=True)
