"""`audit` and `replay`: checking their options, and running the sample and then the search."""

import hashlib
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from mossart_opt.audit.candidate import Adapter, Solver, as_adapter
from mossart_opt.audit.failures.counterexamples import (
    load_counterexample,
    save_counterexample,
    saved_instances,
)
from mossart_opt.audit.failures.known import Known
from mossart_opt.audit.instances.files import read_instances
from mossart_opt.audit.instances.traits import EXTREME, NARROW, SUITE
from mossart_opt.audit.jobs import Jobs
from mossart_opt.audit.judging.checks import When, checks_of
from mossart_opt.audit.judging.trial import Setup
from mossart_opt.audit.maps import audit_maps, map_names
from mossart_opt.audit.model import Model
from mossart_opt.audit.models.catalogue import as_model
from mossart_opt.audit.results import Report
from mossart_opt.audit.search import Search
from mossart_opt.audit.session import Callback, Session
from mossart_opt.audit.tasks import Sample, Task
from mossart_opt.files import PathLike, check_outputs
from mossart_opt.problem import Formulation, InputError, check_choice, check_count, check_positive


def check_names(model: Formulation | Model | str = Formulation()) -> dict[str, str]:
    """Return the description of each check of a model, by name."""
    model = as_model(model)
    names = {check.name: check.description for check in checks_of(model)}
    for role in model.own_pieces:
        names |= map_names(role)
    return names


def audit(
    solver: Solver | Adapter,
    model: Formulation | Model | str = Formulation(),
    *,
    examples: int = 300,
    seed: int = 0,
    tol: float = 1e-3,
    feasibility_tol: float = 1e-6,
    checks: Collection[str] | None = None,
    skip: Collection[str] = (),
    families: Collection[str] | None = None,
    weighted: bool = False,
    large: int = 300,
    time_limit: float | None = None,
    fail_fast: bool = False,
    cases: PathLike | None = None,
    callback: Callback | None = None,
    name: str | None = None,
    instances: PathLike | Sequence[PathLike] = (),
    known: PathLike | None = None,
    accept: bool = False,
    suite: int | None = None,
    cover: Sequence[str] | None = (),
    jobs: int = 1,
) -> Report:
    """Hold a solver to a CVXPY model, on instances that seek out trouble.

    Parameters
    ----------
    solver : callable
        Takes the model's data, for MoSSaRT ``(features, lam)``. It returns an array, a `Solution`,
        or a mapping with the variables and any of "status", "objective", "lower_bound" and "dual".
        It runs in this process; ``mossart audit`` also survives one that hangs or aborts.
    model : Formulation, Model or str
    examples : int
        The size of the fixed sample, shared among the families. Each gets at least one. If they all
        pass, a search tries half as many again.
    seed : int
    tol, feasibility_tol : float
        The relative tolerances on the objective and on the constraints.
    checks, skip : collections of str
        The checks to run, by default all, and those to leave out. See `check_names`.
    families : collection of str, optional
        The only traits that instances may have. "ordinary" stands for all but those of extreme
        scale or conditioning.
    weighted : bool
        Whether a formulation's solver is also given ``sample_weight``.
    large : int
        The rows of one large instance. The cost of the other long ones is in proportion.
    time_limit : float, optional
        Seconds after which no further call of the solver is begun.
    fail_fast : bool
        Whether to stop at the first instance that fails.
    cases : path, optional
        A folder of counterexamples: its instances are tried first, and new failures are added.
    callback : callable, optional
        Called as ``callback(done, total, stage)``.
    name : str, optional
        The solver's name in the report.
    instances : path or paths
        Files or folders with problems of your own, to try as well.
    known : path, optional
        A file of failures that do not count against the solver.
    accept : bool
        Whether to write all of today's failures to ``known``.
    suite : int, optional
        Leaves out traits and checks that were added after this suite. By default it is that of
        ``known``, or else the newest.
    cover : sequence of str, or None
        Modules whose lines are measured, besides the solver's own. None measures no lines.
    jobs : int
        How many calls of an `IsolatedSolver` or a `CommandSolver` may run at once.

    Returns
    -------
    Report
    """
    setup = _setup(solver, as_model(model, weighted), tol, feasibility_tol)
    model = setup.model
    if check_count("jobs", jobs) > 1 and not setup.solver.concurrent:
        raise InputError("jobs needs a solver in a process of its own. Wrap it in IsolatedSolver.")
    accepted = _known(known, model.name, accept, suite)
    names = [
        *(check.name for check in checks_of(model) if check.since <= accepted.suite),
        *(name for role in model.own_pieces for name in map_names(role)),
    ]
    chosen = set(_choose("check", checks, names)) - set(_choose("check", skip, check_names(model)))
    if not chosen:
        raise InputError(f"No check is left to run. Choose from {', '.join(names)}.")
    named = [families] if isinstance(families, str) else families or ()
    setup.narrow = not NARROW.isdisjoint(named)
    every = model.generator.traits(accepted.suite) if model.generator else list(model.families)
    if "ordinary" in named and "ordinary" not in every:
        families = [name for name in every if name in named or name not in EXTREME]
    if not (families := _choose("family", families, every)):
        raise InputError(f"No family is left to try. Choose from {', '.join(every)}.")
    counts = check_count("examples", examples), check_count("seed", seed, 0)
    sample = Sample(model, families, *counts, check_count("large", large, 10))
    limit = math.inf if time_limit is None else check_positive("time_limit", time_limit)
    cover = [cover] if isinstance(cover, str) else cover
    session = Session(
        setup, chosen, accepted, sample, name, limit, fail_fast and not accept, callback, cover
    )
    if len(families) < len(every):
        left_out = [family for family in every if family not in families]
        said = (
            ("were left out", left_out)
            if len(left_out) < len(families)
            else ("alone were tried", families)
        )
        session.notes.append(f"These families {said[0]}: {', '.join(said[1])}.")

    maps = [audit_maps(piece, seed=seed) for piece in model.own_pieces.values()]
    if any(failure.check in chosen for audited in maps for failure in audited.failures):
        session.notes.append(
            "The solver was not tried, as its bounds rest on the maps that failed."
        )
        session.complete = False
        return session.report(maps)

    _ = model.variables  # which shows any fault of the model itself
    due = [check for check in checks_of(model) if check.name in chosen]
    small = [check for check in due if check.when != When.LARGE]
    always = [check for check in due if check.when == When.ALWAYS]
    saved = (
        [Task(one, small, "saved") for one in saved_instances(cases, model.name)] if cases else []
    )
    given = [Task(one, always, "given") for one in read_instances(instances, model)]
    drawn = sample.tasks(due)
    keys = " ".join(task.key for task in drawn if When.LARGE not in (c.when for c in task.checks))
    fingerprint = hashlib.sha256(keys.encode()).hexdigest()[:12]
    if saved:
        session.notes.append(f"Saved counterexamples replayed first: {len(saved)}.")
    session.same_sample = not accepted.entries or accepted.sample == fingerprint
    if model.generator is not None and always:
        session.search = Search(sample, always, setup.tol)
    session.total = len(saved) + len(given) + len(drawn) + (examples // 2 if session.search else 0)

    with Jobs(jobs, setup.solver.interrupt) as pool:
        going = session.run([*saved, *given, *drawn], pool)
        for tasks in session.search.rounds(examples // 2) if session.search and going else ():
            if (session.cases and not accept) or not session.run(tasks, pool):
                break
    if accept and known is not None:
        if session.stopped:
            remedy = "Leave out the family that hangs." if setup.hung else "Let the audit finish."
            raise InputError(f"Nothing was accepted. {session.notes[-1]} {remedy}")
        replace(session.accept(), sample=fingerprint).save(known)
    report = session.report(maps)
    if cases is None:
        return report
    paths = [save_counterexample(cases, model.name, failure) for failure in report.failures]
    failures = (replace(one, path=path) for one, path in zip(report.failures, paths, strict=True))
    return replace(report, failures=tuple(failures))


def replay(
    solver: Solver | Adapter,
    path: PathLike,
    model: Formulation | Model | str | None = None,
    *,
    tol: float = 1e-3,
    feasibility_tol: float = 1e-6,
    name: str | None = None,
) -> Report:
    """Run every check on one saved counterexample, as it is.

    The file names its model, so ``model`` is needed only for a model or a piece of your own.
    """
    case = load_counterexample(path)
    weighted = isinstance(model, Formulation) and "sample_weight" in case.instance.data
    model = as_model(case.model if model is None else model, weighted)
    if model.name != case.model:
        raise InputError(
            f"{path} is an instance of {case.model}, not of {model.name}. Name that model, or none."
        )
    due = [check for check in checks_of(model) if check.when != When.LARGE]
    setup = _setup(solver, model, tol, feasibility_tol)
    session = Session(setup, {check.name for check in due}, Known(model.name), name=name, total=1)
    with Jobs(1, setup.solver.interrupt) as pool:
        session.run([Task(case.instance, due, "saved")], pool)
    return session.report()


def _setup(solver: Solver | Adapter, model: Model, tol: float, feasibility_tol: float) -> Setup:
    if check_positive("tol", tol) >= 1:
        raise InputError(f"tol is a share of the objective, so {tol} passes anything. Try 1e-3.")
    return Setup(as_adapter(solver), model, tol, check_positive("feasibility_tol", feasibility_tol))


def _known(path: PathLike | None, model: str, accept: bool, suite: int | None) -> Known:
    if accept and path is None:
        raise InputError("There is no file to accept the failures into. Name one as known.")
    if suite is not None and check_count("suite", suite) > SUITE:
        raise InputError(
            f"This release has suites up to {SUITE}, not {suite}. Upgrade mossart-opt."
        )
    if accept:
        check_outputs([path])
    exists = path is not None and (not accept or Path(path).exists())
    known = Known.load(path, model) if path is not None and exists else Known(model)
    return replace(known, suite=suite or known.suite)


def _choose(kind: str, wanted: Collection[str] | None, known: Collection[str]) -> list[str]:
    wanted = known if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        check_choice(kind, name, known)
    return [name for name in known if name in wanted]
