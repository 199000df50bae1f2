"""What an experiment is given, and what it hands back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mossart_opt.proofs_numeric.experiments.datasets import Dataset, MissingDataError, load_dataset
from mossart_opt.proofs_numeric.experiments.estimate import Grid
from mossart_opt.report import Document, badge, count
from mossart_opt.report.document import Plot, Tone

_OUTCOMES: dict[bool | None, tuple[str, Tone]] = {
    True: ("holds", "good"),
    False: ("does not hold", "bad"),
    None: ("undecided", "warn"),
}


@dataclass(frozen=True)
class Finding:
    """One of the paper's findings, and what the measurements say of it.

    Attributes
    ----------
    claim : str
        What the paper found.
    holds : bool or None
        ``None`` if the measurements cannot tell.
    evidence : str
        A sentence computed from the measurements.
    """

    claim: str
    holds: bool | None
    evidence: str

    @property
    def outcome(self) -> str:
        """One of "holds", "does not hold" and "undecided"."""
        return _OUTCOMES[self.holds][0]


@dataclass(frozen=True)
class Experiment:
    """An experiment, which a module of this package offers by naming it ``EXPERIMENT``.

    Attributes
    ----------
    name : str
        Its name on the command line.
    source : str
        The paper, and the table or figure.
    summary : str
        What is measured, in one line.
    conduct : callable
        Measures, and adds the findings, grids, figures and choices to the `Run` that it is given.
    datasets : sequence of str
        The real sets of a full run.
    seeds, quick_seeds : int
        The default numbers of seeds.
    pretrained : str or None
        The hub's name of the pretrained network that a full run needs.
    """

    name: str
    source: str
    summary: str
    conduct: Callable[["Run"], None]
    datasets: Sequence[str] = ()
    seeds: int = 5
    quick_seeds: int = 2
    pretrained: str | None = None


@dataclass
class Result:
    """What an experiment found."""

    experiment: Experiment
    quick: bool
    seeds: range
    findings: list[Finding] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)
    #: Each choice that the paper leaves open, and how it was made.
    choices: list[str] = field(default_factory=list)
    #: What was left out of this run, and why.
    omissions: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the figures, as plain data."""
        return {
            "experiment": self.experiment.name,
            "source": self.experiment.source,
            "quick": self.quick,
            "seeds": list(self.seeds),
            "findings": [
                {"claim": f.claim, "outcome": f.outcome, "evidence": f.evidence}
                for f in self.findings
            ],
            "tables": [{"caption": grid.caption, "cells": grid.records()} for grid in self.grids],
            "choices": self.choices,
            "omissions": self.omissions,
        }

    def document(self) -> Document:
        """Return the report."""
        experiment = self.experiment
        subtitle = f"{experiment.source}; {count(len(self.seeds), 'seed')}"
        document = Document(experiment.summary, subtitle)
        if self.quick:
            document.text(
                "This is a quick run, on small stand-ins for the paper's data. It shows that the "
                "experiment works, and is no evidence for or against the paper."
            )
        for omission in self.omissions:
            document.text(omission)
        rows = [(f.claim, badge(*_OUTCOMES[f.holds]), f.evidence) for f in self.findings]
        document.heading("Findings").table(["The paper's finding", "Here", "Evidence"], rows)
        document.heading("Measurements")
        document.note("Each is a mean over the seeds ± one standard error.")
        for grid in self.grids:
            document.text(grid.caption).table([grid.corner, *grid.columns], grid.lines())
        for figure in self.figures:
            document.figure(figure.draw, figure.caption, figure.size)
        document.heading("Choices that the paper leaves open")
        for choice in self.choices:
            document.text(choice)
        return document


@dataclass
class Run(Result):
    """A result in the making, with what an experiment needs to make it."""

    #: The folders of the real sets and of the pretrained network. ``None`` means a download.
    folder: Path | None = None
    weights: Path | None = None
    #: Reports progress, in a few words.
    step: Callable[[str], object] = lambda _: None

    def load(self, name: str) -> Dataset:
        """Return a real set, or raise `MissingDataError`."""
        self.step(f"loading {name}")
        return load_dataset(name, self.folder)

    def available(self, *names: str) -> Iterator[tuple[str, Dataset]]:
        """Yield those of the real sets that can be had, and note the others in the report."""
        for name in names:
            try:
                yield name, self.load(name)
            except MissingDataError as error:
                self.omissions.append(f"Left out: {error}")
