"""Moving arrays and answers between the host, a GPU and a cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mossart_opt.problem import Array, FactoredTheta, InputError, Solution
from mossart_opt.problem import as_numpy as as_numpy


def to_host(solution: Solution) -> Solution:
    """Return a solution with all its arrays in NumPy."""
    theta, affine_dual = solution.theta, solution.affine_dual
    if isinstance(theta, FactoredTheta):
        theta = replace(theta, right=as_numpy(theta.right))
    if affine_dual is not None:
        affine_dual = as_numpy(affine_dual)
    return replace(solution, theta=theta, dual=as_numpy(solution.dual), affine_dual=affine_dual)


def to_device(array: NDArray[Any], name: str) -> Array:
    """Return the array itself for ``"cpu"``, or a PyTorch tensor on a device like ``"cuda:0"``."""
    if name == "cpu":
        return array
    kind, _, number = name.partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"Unknown device {name!r}. Choose cpu, cuda or cuda:N.")
    torch = _extra("torch", "torch")
    if int(number or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"PyTorch finds {found} CUDA devices, so no {name}. Use the device cpu.")
    # PyTorch takes only the machine's own byte order, and no reversed axis.
    native = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    with room_on_the_card():
        return torch.asarray(native, device=name, copy=True)


@contextmanager
def room_on_the_card() -> Iterator[None]:
    """Turn PyTorch's and CuPy's ``OutOfMemoryError`` into one that names the remedy."""
    try:
        yield
    except Exception as error:
        if type(error).__name__ != "OutOfMemoryError":
            raise
        raise InputError(
            "The GPU's memory is full: a solve needs up to five times that of the features. Free "
            "some, use float32, or solve on the CPU."
        ) from error


@contextmanager
def on_cluster(array: NDArray[Any], address: str) -> Iterator[Array]:
    """Connect to a Dask scheduler, and yield the array in chunks for its workers."""
    distributed, dask_array = _extra("distributed", "cluster"), _extra("dask.array", "cluster")
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Check the address."
        ) from None
    with client:
        rows = -(-len(array) // max(1, len(client.nthreads())))
        rows = min(rows, max(1, 2**23 // array.shape[1]))
        with warnings.catch_warnings():
            # The scheduler's copy of the chunks is what lets it replace a lost worker's.
            warnings.filterwarnings("ignore", "Sending large graph")
            yield dask_array.from_array(array, chunks=(rows, -1), name=False).persist()


def _extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{module} is not installed. Install mossart-opt with its [{extra}] extra."
        ) from None
