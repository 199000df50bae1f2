"""Elementwise work as one GPU kernel where PyTorch can compile it, and as it is where not."""

import warnings
from collections.abc import Callable
from types import FunctionType

from array_api_compat import is_torch_array

from mossart_opt.solver.backends.shard import P, Shard

_kernels: dict[tuple[object, str], Callable[..., None]] = {}


def worth_fusing(shard: Shard) -> bool:
    """Return whether a kernel would repay the seconds that it takes to compile."""
    return is_torch_array(shard.features) and shard.features.is_cuda and len(shard.blocks) > 1


def fused(function: Callable[P, None], variant: str) -> Callable[P, None]:
    """Return ``function``, compiled once for each ``variant`` of what it calls."""
    import torch

    def call(*args: P.args, **kwargs: P.kwargs) -> None:
        key = function, variant
        if _kernels.get(key) is not function:
            try:
                if key not in _kernels:
                    # PyTorch compiles one code object only a few times, so each variant gets a
                    # copy. A whole graph either compiles or fails before it has written anything.
                    copy = FunctionType(function.__code__.replace(), function.__globals__)
                    _kernels[key] = torch.compile(copy, dynamic=True, fullgraph=True)
                return _kernels[key](*args, **kwargs)
            except Exception as error:
                _kernels[key], cause = function, f"{type(error).__name__}: {error}".splitlines()[0]
                message = f"torch.compile failed, so the solve goes on unfused. {cause}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
        return function(*args, **kwargs)

    return call
