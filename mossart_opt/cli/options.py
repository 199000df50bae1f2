"""The options that mean the same in every command.

A command takes a single option by its alias (``tol: Tol = 1e-4``) and a group by its class
(``reader: Reader``).
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from mossart_opt.cli.console import emit, say, show
from mossart_opt.files import check_outputs, load_object, source_file, write_text
from mossart_opt.problem import LOSSES, PENALTIES, Array, Floats, Formulation, InputError
from mossart_opt.report import Document, to_html, to_json

DEFAULT_LAM_RATIO = 0.3


def positive(value: float | None) -> float | None:
    """Refuse an option's value unless it is finite and above 0: pass this as its ``callback``."""
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"it must be a finite number above 0, not {value:g}.")
    return value


def fraction(value: float | None) -> float | None:
    """Refuse an option's value unless it lies strictly between 0 and 1."""
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter(f"it must lie between 0 and 1, not {value:g}.")
    return value


def _seed(value: int) -> int:
    if not 0 <= value < 2**32:
        raise typer.BadParameter(f"it must lie between 0 and 2³² − 1, not {value}.")
    return value


def option(panel: str | None, name: str, text: str, metavar: str | None = None, **more: Any) -> Any:
    """Declare an option that ``--help`` lists under ``panel``."""
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel, **more)


DATA_HELP = "Raw samples, one a row: a table, or a .npy, .npz or .mat file."
DataPath = Annotated[Path, typer.Argument(metavar="DATA", help=DATA_HELP)]
Tol = Annotated[
    float, option(None, "--tol", "The relative duality gap to reach.", "GAP", callback=fraction)
]
Seed = Annotated[int, option(None, "--seed", "Fixes every random choice.", "N", callback=_seed)]
Device = Annotated[
    str, option(None, "--device", "Where to solve: cpu, or cuda for a GPU.", "cpu|cuda")
]

_FEATURES = "Features"


@dataclass(frozen=True)
class Features:
    """How samples become features."""

    kind: Annotated[
        Literal["gaussian", "laplacian", "linear", "none"],
        option(
            _FEATURES,
            "--features",
            "Random Fourier features of the gaussian or laplacian kernel, linear features, "
            "or none if DATA holds features already.",
            "KIND",
            case_sensitive=False,
        ),
    ] = "gaussian"
    n_features: Annotated[
        int, option(_FEATURES, "--n-features", "How many features to make.", "R", callback=positive)
    ] = 100
    bandwidth: Annotated[
        float,
        option(
            _FEATURES,
            "--bandwidth",
            "The kernel's width, as a multiple of the median distance between samples.",
            "FACTOR",
            callback=positive,
        ),
    ] = 0.7
    dtype: Annotated[
        Literal["float32", "float64"] | None,
        option(
            _FEATURES,
            "--dtype",
            "The features' precision: float32 or float64.",
            "TYPE",
            show_default="float64, unless DATA is float32",
        ),
    ] = None

    def make(self, samples: Floats, seed: int) -> tuple[Floats, Any]:
        """Return the features, of shape (n, r), and the fitted map."""
        feature_map = self.fit(samples, seed)
        return self.apply(feature_map, samples), feature_map

    def fit(self, samples: Floats, seed: int) -> Any:
        """Return the fitted map, which is ``None`` under "none"."""
        if self.kind == "none":
            return None
        from mossart_opt.features import FourierFeatures, LinearFeatures

        shared: dict[str, Any] = {"dtype": self.dtype, "random_state": seed}
        if self.kind == "linear":
            return LinearFeatures(**shared).fit(samples)
        kernel: dict[str, Any] = {"kernel": self.kind, "bandwidth": self.bandwidth}
        return FourierFeatures(self.n_features, **kernel, **shared).fit(samples)

    def apply(self, feature_map: Any, samples: Floats) -> Floats:
        """Return the features of some samples, under a map from `fit`."""
        if feature_map is None:
            return np.asanyarray(samples, dtype=self.dtype)
        return np.asarray(feature_map.transform(samples))

    def __str__(self) -> str:
        return {"none": "DATA as it is", "linear": "linear"}.get(
            self.kind, f"{self.kind} Fourier, bandwidth {self.bandwidth:g} × the median distance"
        )


_PROBLEM = "Problem"
LossName = Annotated[
    str, option(_PROBLEM, "--loss", f"{', '.join(LOSSES)}, or your own: FILE.py:NAME.", "NAME")
]
PenaltyName = Annotated[
    str,
    option(_PROBLEM, "--penalty", f"{', '.join(PENALTIES)}, or your own: FILE.py:NAME.", "NAME"),
]
Affine = Annotated[bool, option(_PROBLEM, "--affine", "Make every column of Θ sum to 1.")]
HuberDelta = Annotated[
    float | None,
    option(
        _PROBLEM,
        "--huber-delta",
        "Where Huber's loss turns linear.",
        "D",
        callback=positive,
        show_default="half a typical feature",
    ),
]


def load_piece(name: str) -> Any:
    """Return a built-in loss's or penalty's name, or the user's own piece from FILE.py:NAME."""
    if ":" not in name:
        return name.strip().lower()
    piece = load_object(name)
    try:
        return piece() if isinstance(piece, type) else piece
    except TypeError as error:
        raise InputError(f"{name} needs arguments ({error}). Name an instance of it.") from None


@dataclass(frozen=True)
class Problem:
    """Which problem to solve."""

    loss: LossName = "l1"
    penalty: PenaltyName = "l12"
    affine: Affine = False
    huber_delta: HuberDelta = None

    @property
    def files(self) -> list[Path | None]:
        """The user's source files, which no output may overwrite."""
        return [source_file(self.loss), source_file(self.penalty)]

    def formulation(self) -> Formulation:
        """Return the formulation, loading any piece of the user's own."""
        pieces = load_piece(self.loss), load_piece(self.penalty)
        return Formulation(*pieces, affine=self.affine, huber_delta=self.huber_delta or 1.0)

    def scaled(self, formulation: Formulation, features: Array) -> Formulation:
        """Return the formulation with Huber's threshold scaled to features, unless it was given."""
        return formulation if self.huber_delta else formulation.scaled_to(features)


@dataclass(frozen=True)
class Lam:
    """The penalty's weight λ, given outright or as a share of λ_max."""

    lam: Annotated[
        float | None, option(_PROBLEM, "--lam", "λ itself.", "NUMBER", callback=positive)
    ] = None
    ratio: Annotated[
        float | None,
        option(
            _PROBLEM,
            "--lam-ratio",
            "λ as a share of λ_max, the least λ at which Θ = 0.",
            "SHARE",
            callback=positive,
            show_default=str(DEFAULT_LAM_RATIO),
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.lam is not None and self.ratio is not None:
            raise InputError("--lam and --lam-ratio both set λ. Give one of them.")

    def value(self, features: Array, formulation: Formulation) -> float:
        """Return λ for these features."""
        if self.lam is not None:
            return self.lam
        from mossart_opt.solver import lambda_max

        # All-zero features have a λ_max of 0, and the same answer at every λ.
        scale = lambda_max(features, formulation.unconstrained()) or 1.0
        return (self.ratio or DEFAULT_LAM_RATIO) * scale


OUTPUT = "Output"


@dataclass(frozen=True)
class Outputs:
    """Where the result goes, besides the terminal."""

    json: Annotated[
        Path | None,
        option(OUTPUT, "--json", "Write the result as JSON; - is standard output.", "FILE"),
    ] = None
    report: Annotated[
        Path | None, option(OUTPUT, "--report", "Write a self-contained HTML page.", "FILE")
    ] = None

    @property
    def _piped(self) -> bool:
        return str(self.json) in ("-", "/dev/stdout")

    def check(self, *inputs: Path | None, also: tuple[Path | None, ...] = ()) -> None:
        """Refuse, before any work, to write over ``inputs``. ``also`` are further outputs."""
        files = [None if self._piped else self.json, self.report, *also]
        if Path("-") in files:
            raise InputError(
                "That output cannot go to standard output. Name a file, in place of -."
            )
        check_outputs(files, inputs)

    def deliver(self, document: Document, record: object) -> None:
        """Print the document, and write the files that were asked for."""
        show(document, stderr=self._piped)
        if self._piped:
            emit(to_json(record))
        elif self.json:
            write_text(self.json, to_json(record))
        if self.report:
            write_text(self.report, to_html(document))
            say(f"Wrote the report to {self.report}")
