"""An audit that keeps the data of each instance and the solver's reply, for a second opinion."""

from dataclasses import dataclass
from typing import Any

from mossart_opt.audit import CandidateError, Model, Record, Report, audit
from mossart_opt.audit.candidate import FunctionSolver, Measures, Reply
from mossart_opt.audit.presentation import Presentation
from mossart_opt.audit.results import Data


@dataclass(frozen=True, eq=False)
class Call:
    """What a solver was asked, and what it returned or the error that it ended in."""

    data: Data
    reply: Any


class _Watched(FunctionSolver):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.place, self.first_calls = 0, dict[int, Call]()

    def hear(self, done: int, total: int, stage: str) -> None:
        self.place = done

    def ask(
        self, data: Data, shown: Presentation = Presentation(), measures: Measures = Measures()
    ) -> Reply:
        first = self.first_calls.get(self.place)
        # After a refusal of their form, the same data come again.
        kept = first is None or (first.data is data and isinstance(first.reply, CandidateError))
        try:
            reply = super().ask(data, shown, measures)
        except CandidateError as error:
            self.first_calls.setdefault(self.place, Call(data, error))
            raise
        if kept:
            self.first_calls[self.place] = Call(data, reply.value)
        return reply


def watched_audit(
    solver: Any, model: Model | str, **options: Any
) -> tuple[Report, list[tuple[Record, Call]]]:
    """Return an audit's report, and each of its records with the call that it is about."""
    watched = _Watched(solver)
    report = audit(watched, model, callback=watched.hear, **options)
    return report, [(record, watched.first_calls[k]) for k, record in enumerate(report.records)]
