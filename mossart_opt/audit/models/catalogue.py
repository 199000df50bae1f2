"""The models that ship, by name."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import cvxpy as cp

from mossart_opt.audit.model import OUTCOMES, Model
from mossart_opt.audit.models import finishing, planting
from mossart_opt.audit.models.invariances import permutation, scale, signs, transposition
from mossart_opt.audit.models.mossart import mossart_model
from mossart_opt.problem import LOSSES, PENALTIES, Formulation, InputError
from mossart_opt.reference import (
    ds3,
    estimation,
    lasso,
    matrix_completion,
    multitask_lasso,
    nuclear_norm,
    programs,
    proximal,
    robust_pca,
    svm,
)

_MODELS: dict[str, Model] = {}


def _add(name: str, problem: Callable[..., cp.Problem], signature: str, **more: Any) -> None:
    """Add a model whose signature lists ``name:axes:kind`` for each datum, with spaces between."""
    data = [[*datum.split(":"), "real"] for datum in signature.split()]
    axes, kinds = ({datum[0]: datum[place] for datum in data} for place in (1, 2))
    changes = [permutation(axes), *more.pop("invariances")] if "invariances" in more else []
    _MODELS[name] = Model(name, problem, axes=axes, kinds=kinds, invariances=changes, **more)


_LAM, _RADIUS = "lam::positive", "radius::positive"
_REGRESSION, _CLASSES = "features:nr targets:n", "features:nr labels:n:signs"
_TRANSPORT = "sources:m:simplex sinks:n:simplex costs:mn"
_SPARSE: Mapping[str, Any] = {"sparse": ["features"]}
_PLANTED: Mapping[str, Any] = {"finish": planting.plant_inequality_form, "outcomes": OUTCOMES}
_LINEAR = "q:n G:mn h:m:upper A:pn b:p"

_add("lp", programs.lp, _LINEAR, sparse=["G", "A"], optional="mp", **_PLANTED)
_add("qp", programs.qp, f"P:nn:psd {_LINEAR}", sparse=["P", "G", "A"], optional="mp", **_PLANTED)
_add("socp", programs.socp, "q:n G:kmn h:km A:pn b:p", optional="p", **_PLANTED)
_add(
    "sdp",
    programs.sdp,
    "C:nn:symmetric A:knn:symmetric b:k",
    finish=planting.plant_semidefinite,
    outcomes=OUTCOMES,
)

for _name, _module, _targets in (("lasso", lasso, "n"), ("multitask-lasso", multitask_lasso, "nk")):
    _add(
        _name,
        _module.primal,
        f"features:nr targets:{_targets} {_LAM}",
        dual=_module.dual,
        finish=finishing.lasso,
        invariances=[signs(samples=False), scale({"features": 1, "targets": 1, "lam": 2}, 2)],
        **_SPARSE,
    )
for _name, _intercept in (("svm", True), ("svm-no-intercept", False)):
    _add(
        _name,
        partial(svm.primal, intercept=_intercept),
        f"{_CLASSES} cost::positive",
        dual=partial(svm.dual, intercept=_intercept),
        finish=finishing.svm,
        invariances=[signs(samples=False), scale({"features": 1, "cost": -2}, -2)],
        **_SPARSE,
    )
_add("nnls", estimation.nnls, _REGRESSION, **_SPARSE)
_add("elastic-net", estimation.elastic_net, f"{_REGRESSION} {_LAM} ridge::positive", **_SPARSE)
_add("logistic", estimation.logistic, f"{_CLASSES} {_LAM}", **_SPARSE)
_add("logistic-l1", estimation.logistic_l1, f"{_CLASSES} {_LAM}", **_SPARSE)
_add(
    "quantile-regression",
    estimation.quantile_regression,
    f"{_REGRESSION} quantile::fraction",
    **_SPARSE,
)
_add("graphical-lasso", estimation.graphical_lasso, f"covariance:nn:definite {_LAM}")
_add("transport", estimation.transport, _TRANSPORT)
_add("entropic-transport", estimation.entropic_transport, f"{_TRANSPORT} {_LAM}")

_add("total-variation", proximal.total_variation, f"point:n {_LAM}")
_add("total-variation-2d", proximal.total_variation, f"point:mn {_LAM}")
_add("prox-l1", proximal.prox_l1, f"point:n {_LAM}")
_add("prox-l21", proximal.prox_l21, f"point:mn {_LAM}")
_add("prox-linf", proximal.prox_linf, f"point:n {_LAM}")
_add("prox-nuclear", proximal.prox_nuclear, f"point:mn {_LAM}")
_add("project-simplex", proximal.project_simplex, f"point:n {_RADIUS}")
_add("project-l1-ball", proximal.project_l1_ball, f"point:n {_RADIUS}")
_add("project-l2-ball", proximal.project_l2_ball, f"point:n {_RADIUS}")
_add("project-box", proximal.project_box, "point:n lower:n:lower upper:n:upper")
_add("project-soc", proximal.project_soc, "point:n")
_add("project-psd", proximal.project_psd, "point:nn:symmetric")
_add("isotonic", proximal.isotonic, "point:n")

for _name, _penalty in (("ds3", "l1inf"), ("ds3-l12", "l12")):
    _add(
        _name,
        partial(ds3.primal, penalty=_penalty),
        f"costs:mn:nonnegative {_LAM}",
        dual=partial(ds3.dual, penalty=_penalty),
        finish=finishing.ds3,
        invariances=[scale({"costs": 1, "lam": 1}, 1)],
    )
for _name, _module, _signature, _powers in (
    ("robust-pca", robust_pca, f"matrix:nd {_LAM}", {"matrix": 1}),
    (
        "nuclear-norm",
        nuclear_norm,
        "operator:pnd values:p noise::nonnegative",
        {"values": 1, "noise": 1},
    ),
    (
        "matrix-completion",
        matrix_completion,
        "cells:nd known:nd noise::nonnegative",
        {"cells": 1, "noise": 1},
    ),
):
    _add(
        _name,
        _module.primal,
        _signature,
        dual=_module.dual,
        finish=getattr(finishing, _name.replace("-", "_")),
        invariances=[transposition(), scale(_powers, 1)],
    )

MODEL_NAMES = tuple(_MODELS)


def as_model(model: Formulation | Model | str, weighted: bool = False) -> Model:
    """Return the model that a formulation or a name stands for."""
    if isinstance(model, Formulation):
        return mossart_model(model, weighted)
    if not isinstance(model, Model | str):
        raise InputError(f"The model must be a Formulation, a Model or a name, not {model!r:.80}.")
    if weighted:
        raise InputError("weighted=True is for a Formulation. A Model declares its own data.")
    return model_named(model) if isinstance(model, str) else model


@cache
def model_named(name: str) -> Model:
    """Return one of `MODEL_NAMES`, or a formulation such as "l1+l12" or "huber+l11+affine"."""
    if name in MODEL_NAMES:
        return _MODELS[name]
    loss, penalty, *options = [*name.split("+"), ""]
    deltas = [option.removeprefix("delta=") for option in options if option.startswith("delta=")]
    unknown = {o for o in options if not o.startswith("delta=")} - {"affine", "weighted", ""}
    try:
        if unknown:
            raise ValueError
        formulation = Formulation(loss, penalty, "affine" in options, float(["1", *deltas][-1]))
    except ValueError:
        raise InputError(
            f"Unknown model {name!r}. Choose from {', '.join(MODEL_NAMES)}, or join a loss "
            f"({', '.join(LOSSES)}) and a penalty ({', '.join(PENALTIES)}) as in l1+l12. "
            "Pass a model of your own as an object."
        ) from None
    return mossart_model(formulation, "weighted" in options)
