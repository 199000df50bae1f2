"""A race of solvers as a document and as a JSON record."""

from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from mossart_opt.bench.power_law import CONFIDENCE, PowerLaw
from mossart_opt.bench.standings import Entrant, Race
from mossart_opt.reference.verdict import Verdict
from mossart_opt.report.document import Cell, Document, badge, count, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FACTORS = (1, 1.5, 2, 4, 10, 100)


def race_document(race: Race) -> Document:
    """Return the race for people."""
    total, names = len(race.entrants[0].runs), [entrant.name for entrant in race.entrants]
    extent = (
        f"{race.axis} from {race.sizes[0]:,} to {race.sizes[-1]:,}" if race.axis else "your files"
    )
    document = Document(
        f"Bench of {', '.join(names)}",
        f"model {race.model} · {extent} · tolerance {race.tol:g} · seed {race.seed} · "
        f"{count(total, 'instance')} in {race.seconds:.1f} s",
        race.verdict,
        summarise(race),
    )
    columns: dict[str, list[object]] = {
        "Solver": [*names],
        "Solved": [Cell(f"{len(one.solved)} of {total}", numeric=True) for one in race.entrants],
        "False status": [sum(run.false_status for run in one.runs) for one in race.entrants],
    }
    if race.axis:
        columns["Time exponent"] = [_law(one.time) for one in race.entrants]
        columns["Memory exponent"] = [_law(one.memory) for one in race.entrants]
    if len(names) > 1:
        ratios = map(race.ratio, race.entrants[1:])
        columns["Time ratio"] = [
            1,
            *(r and _interval(r.value, r.low, r.high, ".3g") for r in ratios),
        ]
    if any(one.is_command for one in race.entrants):
        columns["Start-up, ms"] = [number(1e3 * one.startup, ".3g") for one in race.entrants]
    caption = (
        f"Only right answers count. Intervals are at {CONFIDENCE:.0%}, and leave out start-up. "
        "A function's memory is what Python and NumPy allocate."
        + " Ratios are on the larger half of the sizes."
        * (len(names) > 1 and bool(race.axis))
    )
    document.table(list(columns), zip(*columns.values(), strict=True), caption)
    for entrant in race.entrants:
        if missed := [run for run in entrant.runs if run.verdict != Verdict.PASS]:
            first = missed[0].message.partition("\n")[0]
            document.note(f"{entrant.name}, first at size {missed[0].size:,}: {first}")
    if race.gates:
        rows = [[gate.name, gate.solver, badge(gate.verdict), gate.message] for gate in race.gates]
        document.heading("Gates").table(["Gate", "Solver", "Verdict", "About"], rows)

    times = [
        [n, *(number(_milliseconds(one, n), ",.3g") for one in race.entrants)] for n in race.sizes
    ]
    document.heading("Milliseconds a call").table([race.axis or "Size", *names], times)
    document.figure(partial(_draw_growth, race), "The fastest repeat on each solved instance.")
    if len(names) > 1:
        shares = [
            [one.name, *map(partial(number, spec=".0%"), _shares(race, one))]
            for one in race.entrants
        ]
        caption = "The share of instances solved within a factor of the fastest right answer."
        document.heading("Performance profile")
        document.table(["Solver", *(f"{factor:g}×" for factor in _FACTORS)], shares, caption)
        document.figure(partial(_draw_profile, race), caption)
    return document


def summarise(race: Race) -> str:
    """Return the sentence that stands beside the verdict."""
    if decisive := [gate for gate in race.gates if gate.verdict == race.verdict != Verdict.PASS]:
        return f"{decisive[0].solver}: {decisive[0].message}"
    if race.verdict != Verdict.PASS:
        return "No instance was solved."
    return f"{count(len(race.gates), 'gate')} passed." if race.gates else "No gate was set."


def race_record(race: Race) -> dict[str, Any]:
    """Return the race for programs: pass it to `to_json`."""
    solvers = [
        {
            "name": one.name,
            "solved": len(one.solved) / len(one.runs),
            "false_statuses": sum(run.false_status for run in one.runs),
            "startup": one.startup,
            "time": one.time if race.axis else None,
            "memory": one.memory if race.axis else None,
            "ratio": race.ratio(one),
            "profile": race.profile(one),
            "runs": one.runs,
        }
        for one in race.entrants
    ]
    about = {name: value for name, value in vars(race).items() if name != "entrants"}
    head = {"verdict": race.verdict, "summary": summarise(race)}
    return head | about | {"gates": race.gates, "solvers": solvers}


def _interval(value: float, low: float, high: float, spec: str) -> Cell:
    return Cell(f"{value:{spec}} ({low:{spec}} to {high:{spec}})", numeric=True)


def _law(law: PowerLaw | None) -> Cell | None:
    return _interval(law.slope, law.low, law.high, ".2f") if law else None


def _milliseconds(entrant: Entrant, size: int) -> float | None:
    seconds = [min(run.seconds) for run in entrant.solved if run.size == size]
    return 1e3 * float(np.exp(np.log(seconds).mean())) if seconds else None


def _shares(race: Race, entrant: Entrant) -> list[float]:
    return [float(np.mean(race.profile(entrant) <= factor)) for factor in _FACTORS]


def _draw_growth(race: Race, figure: "Figure") -> None:
    time, memory = figure.subplots(1, 2)
    for entrant, marker in zip(race.entrants, cycle("ox+s^v"), strict=False):
        sizes, style = [run.size for run in entrant.solved], {"marker": marker, "fillstyle": "none"}
        time.plot(sizes, [min(run.seconds) for run in entrant.solved], ls="", **style)
        memory.plot(sizes, [(run.peak or np.nan) / 1e6 for run in entrant.solved], ls="", **style)
    for axes, label in ((time, "seconds"), (memory, "peak memory, MB")):
        axes.set(xlabel=race.axis or "size", ylabel=label)
        if np.isfinite(axes.dataLim.y1):
            axes.set(xscale="log", yscale="log")
    figure.legend(
        time.lines, [one.name for one in race.entrants], loc="outside upper right", ncols=3
    )


def _draw_profile(race: Race, figure: "Figure") -> None:
    axes, profiles = figure.subplots(), [race.profile(entrant) for entrant in race.entrants]
    end = 2 * max(ratios[np.isfinite(ratios)].max(initial=1.0) for ratios in profiles)
    for ratios in profiles:
        steps = np.r_[1.0, ratios[np.isfinite(ratios)], end]
        axes.step(steps, ratios.searchsorted(steps, "right") / len(ratios), where="post")
    axes.set(xscale="log", xlabel="time over the fastest", ylabel="share solved", ylim=(0, 1.03))
    figure.legend(axes.lines, [one.name for one in race.entrants], loc="outside right upper")
