"""The units in which a conic program is handed to the solver, whose tolerances are absolute."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import qdldl
from scipy import sparse

from mossart_opt.problem import Floats
from mossart_opt.reference.proof.cones import Blocks
from mossart_opt.reference.proof.program import ConicProgram, assemble

#: No solve resolves an objective below this share of its terms, or of its unit so far.
_RESOLUTION = 1e-7


@dataclass(frozen=True, eq=False)
class Units:
    """The typical size of each variable (n,), of each row's slack (m,), and of the objective."""

    variables: Floats
    rows: Floats
    objective: float

    @classmethod
    def of_ones(cls, program: ConicProgram) -> Self:
        """Return the units in which the program was written."""
        return cls(np.ones(len(program.c)), np.ones(len(program.b)), 1.0)

    @classmethod
    def of_data(cls, program: ConicProgram) -> Self:
        """Return the units that bring the non-zeros nearest to 1, by least squares in logarithms.

        This is the scaling of Curtis and Reid (1972), with the rows of a cone tied together. The
        scaled program does not depend on the units of the data.
        """
        (m, n), A, P = program.A.shape, program.A.tocoo(), program.P.tocoo()
        (in_b,), (in_c,) = np.nonzero(program.b), np.nonzero(program.c)
        # The unknowns are the rows, the variables, the objective, and a last one that stays 0.
        goal, nothing = m + n, m + n + 1
        entries = [
            (A.data, A.row, m + A.col, nothing),
            (program.b[in_b], in_b, nothing, nothing),
            (program.c[in_c], goal, m + in_c, nothing),
            (P.data, goal, m + P.row, m + P.col),
        ]
        sizes, *places = np.hstack([np.broadcast_arrays(*part) for part in entries])
        design = sparse.csr_array(
            (
                np.tile([1.0, -1.0, -1.0], len(sizes)),
                np.column_stack(places).astype(np.intp).ravel(),
                3 * np.arange(len(sizes) + 1),
            ),
            shape=(len(sizes), nothing + 1),
        )
        logs = _fit(design, _ties(program, n + 1, nothing + 1), np.log(abs(sizes)))
        units = np.exp(logs)
        return cls(units[m:goal], units[:m], float(units[goal]))

    def enlarged(self, program: ConicProgram) -> "Units":
        """Return the same proportions, with no entry of b, c or P above 1."""
        stretch = float(abs(program.b / self.rows).max(initial=0.0)) or 1.0
        variables = stretch * self.variables
        slopes = variables * (abs(program.c) + abs(program.P) @ variables)
        return Units(variables, stretch * self.rows, float(slopes.max()) or self.objective)

    def adjusted(self, program: ConicProgram, x: Floats, s: Floats, y: Floats) -> "Units":
        """Return the nearest units in which a solution and its multipliers are at most about 1."""
        A, P = abs(program.A), abs(program.P)
        terms = abs(x) @ (P @ abs(x) + abs(program.c))
        least = _RESOLUTION * max(terms, self.objective)
        objective = max(abs(program.objective(x)), least)
        slopes = A.T @ abs(y) + abs(program.c) + P @ abs(x)
        variables = _between(self.variables, abs(x), objective / slopes)

        sizes, weights = A @ abs(x) + abs(program.b), np.ones(len(s))
        for batch in program.cones:
            if batch.rows.shape[1] > 1:
                sizes[batch.rows] = abs(s[batch.rows])
                weights[batch.rows] = np.where(batch.positive(), 1.0, 1e-3)
        wanted = np.log(_between(self.rows, sizes, objective / abs(y)))
        logs = _fit(sparse.diags_array(weights), _ties(program, 0, len(s)), weights * wanted)
        return Units(variables, np.exp(logs), objective)


def _between(old: Floats, low: Floats, high: Floats) -> Floats:
    """Return the nearest value in each interval, or its geometric middle if it is empty."""
    return np.where(low <= high, np.clip(old, low, high), np.sqrt(low * high))


def _ties(program: ConicProgram, more: int, height: int) -> sparse.csr_array:
    """Return a basis of the rows' allowed logarithms, with ``more`` free unknowns after them."""
    parts = []
    for batch in program.cones:
        basis = batch.scalings()
        i, j = np.nonzero(basis)
        parts.append((batch.rows, Blocks(i, j, np.tile(basis[i, j], (len(batch.rows), 1)))))
    parts.append((len(program.b) + np.arange(more)[:, None], Blocks.diagonal(np.ones((more, 1)))))
    return assemble(np.ones(program.equalities), parts, height)


def _fit(design: sparse.sparray, basis: sparse.csr_array, target: Floats) -> Floats:
    """Return the combination of ``basis`` whose image under ``design`` is nearest to ``target``."""
    if not basis.shape[1]:
        return np.zeros(basis.shape[0])
    matrix = design @ basis
    normal = sparse.csc_matrix(matrix.T @ matrix + 1e-9 * sparse.eye_array(basis.shape[1]))
    return np.asarray(basis @ qdldl.Solver(normal).solve(matrix.T @ target))
