"""Audit any solver against any CVXPY model. The solver is handed in, and never imported.

Names are imported on first use, so the result types load without CVXPY.
"""

from typing import TYPE_CHECKING

from mossart_opt.lazy import lazy_names

if TYPE_CHECKING:
    from mossart_opt.audit.candidate import CandidateError as CandidateError
    from mossart_opt.audit.failures.counterexamples import (
        load_counterexample as load_counterexample,
    )
    from mossart_opt.audit.maps import audit_maps as audit_maps
    from mossart_opt.audit.model import Invariance as Invariance
    from mossart_opt.audit.model import Model as Model
    from mossart_opt.audit.models.catalogue import MODEL_NAMES as MODEL_NAMES
    from mossart_opt.audit.models.catalogue import as_model as as_model
    from mossart_opt.audit.models.catalogue import model_named as model_named
    from mossart_opt.audit.models.mossart import draw_instance as draw_instance
    from mossart_opt.audit.results import CheckResult as CheckResult
    from mossart_opt.audit.results import Failure as Failure
    from mossart_opt.audit.results import Instance as Instance
    from mossart_opt.audit.results import KnownFailure as KnownFailure
    from mossart_opt.audit.results import Record as Record
    from mossart_opt.audit.results import Report as Report
    from mossart_opt.audit.results import Verdict as Verdict
    from mossart_opt.audit.runner import audit as audit
    from mossart_opt.audit.runner import check_names as check_names
    from mossart_opt.audit.runner import replay as replay
    from mossart_opt.audit.testing import audit_tests as audit_tests

_HOMES = {
    "CandidateError": "candidate",
    "CheckResult": "results",
    "Failure": "results",
    "Instance": "results",
    "Invariance": "model",
    "MODEL_NAMES": "models.catalogue",
    "KnownFailure": "results",
    "Model": "model",
    "Record": "results",
    "Report": "results",
    "Verdict": "results",
    "as_model": "models.catalogue",
    "audit": "runner",
    "audit_maps": "maps",
    "audit_tests": "testing",
    "check_names": "runner",
    "draw_instance": "models.mossart",
    "load_counterexample": "failures.counterexamples",
    "model_named": "models.catalogue",
    "replay": "runner",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
