"""The reduced method on a device, where to mix its arrays with the host's is an error.

There is no GPU here. array-api-strict's devices keep arrays apart as one does, and stand in for
CuPy's. PyTorch's tensors bring its types, its autocast and its compiler.
"""

import shutil

import array_api_compat
import numpy as np
import pytest

from mossart_opt import Formulation, InputError, lambda_max, solve
from mossart_opt.problem import LOSSES
from mossart_opt.reference import recheck
from mossart_opt.solver import task
from mossart_opt.solver.backends import fusion
from mossart_opt.solver.backends.shard import Shard
from mossart_opt.solver.placement import to_device, to_host
from tests.solver.columns import share

FORMS = [Formulation(loss, affine=affine) for loss in LOSSES for affine in (False, True)]
FEATURES = np.random.default_rng(0).normal(size=(300, 5)) + 1


class Card:
    """Puts arrays on a device, and counts the cells that come back."""

    def __init__(self, xp):
        self.xp, self.device, self.cells = xp, xp.Device("device1"), []

    def put(self, array):
        return self.xp.asarray(array, device=self.device)

    def get(self, array):
        self.cells.append(array.size)
        return np.asarray(array.to_device(self.xp.Device("CPU_DEVICE")))


@pytest.fixture
def card(monkeypatch):
    card = Card(pytest.importorskip("array_api_strict"))
    kind = type(card.put(0.0))
    monkeypatch.setattr(kind, "get", lambda array: card.get(array), raising=False)
    for module in (array_api_compat, task):
        monkeypatch.setattr(module, "is_cupy_array", lambda array: isinstance(array, kind))
    return card


def test_the_stand_in_refuses_to_mix_host_and_device(card):
    with pytest.raises((TypeError, ValueError, RuntimeError)):
        card.put(FEATURES) @ np.ones((5, 1))


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_nothing_as_long_as_the_samples_leaves_the_device(card, form):
    features = np.random.default_rng(0).normal(1, 1, (12_000, 4)).astype(np.float32)
    placed, weights = card.put(features), np.arange(12_000) % 3 + 1
    lam = 0.3 * lambda_max(placed, form.unconstrained())
    start = solve(placed, 2 * lam, form, tol=0.1)
    solution = solve(placed, lam, form, sample_weight=weights, warm_start=start, tol=1e-3)
    assert solution.dual.device == solution.theta.right.device == card.device
    assert max(card.cells) < len(features)
    assert recheck(features, to_host(solution), tol=1e-3).verdict == "pass"


@pytest.mark.parametrize(
    "features",
    [FEATURES * [1, 1, 1, 1, 1e9] + [0, 0, 0, 0, 1.7e12], FEATURES.reshape(10, 150)],
    ids=["timestamps", "wide"],
)
def test_raw_features_are_solved_on_the_device(card, features):
    solution = solve(card.put(features), 1.0)
    assert recheck(features, to_host(solution)).verdict == "pass"


def test_a_full_card_is_refused_with_the_remedy(card, monkeypatch):
    class OutOfMemoryError(MemoryError):
        pass

    def full(*_):
        raise OutOfMemoryError

    with pytest.raises(InputError, match="pass a NumPy array"):
        solve(card.put(FEATURES), 1.0, max_memory=1e3)
    monkeypatch.setattr(Shard, "allocate", full)
    with pytest.raises(InputError, match="GPU's memory is full"):
        solve(card.put(FEATURES), 1.0)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_unsigned_tensors_are_solved(torch, dtype):
    counts = (FEATURES**2).astype(dtype)
    assert recheck(counts, to_host(solve(torch.from_numpy(counts), 50.0))).verdict == "pass"


@pytest.mark.parametrize("coarse", [False, True])
def test_products_that_round_coarsely_are_taken_in_float64(torch, coarse):
    """Autocast stands for TF32 too: one probe finds both."""
    features = FEATURES.astype(np.float32)
    with torch.autocast("cpu", torch.bfloat16, enabled=coarse):
        solution = to_host(solve(torch.tensor(features), share(features, Formulation(), 0.3)))
    assert solution.dual.dtype == (np.float64 if coarse else np.float32)
    assert recheck(features, solution).verdict == "pass"


def test_a_big_endian_array_goes_to_a_device(torch, monkeypatch):
    asarray = torch.asarray
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "asarray", lambda array, device, copy: asarray(array, copy=copy))
    assert (to_device(FEATURES.astype(">f8")[::-1], "cuda:1").numpy() == FEATURES[::-1]).all()


@pytest.fixture
def compiler(torch, monkeypatch):
    """Fuse on the CPU as on a GPU, through PyTorch's tracer and a given compiler."""
    real = torch.compile

    def install(backend):
        monkeypatch.setattr(torch, "compile", lambda f, **kw: real(f, backend=backend, **kw))
        return torch.tensor(FEATURES)

    monkeypatch.setattr(fusion, "worth_fusing", lambda _: True)
    monkeypatch.setattr(fusion, "_kernels", {})
    return install


def test_a_solve_without_a_compiler_takes_the_same_steps(compiler):
    def absent(*_):
        raise RuntimeError("No working C++ compiler found")

    tensor, lam = compiler(absent), 0.3 * lambda_max(FEATURES)
    with pytest.warns(RuntimeWarning, match="goes on unfused") as caught:
        first = solve(tensor, lam)
    assert len(caught) == 1 and recheck(FEATURES, to_host(first)).verdict == "pass"
    assert solve(tensor, lam).objective == first.objective


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Dynamo detected")
def test_every_loss_is_fused_however_many_came_before(compiler):
    calls = []

    def counting(graph, _):
        return lambda *arguments: calls.append(1) or graph(*arguments)

    tensor = compiler(counting)
    for form in [*(Formulation(loss, affine=True) for loss in LOSSES[:4]), Formulation()]:
        calls.clear()
        solution = solve(tensor, 0.3 * lambda_max(FEATURES), form, tol=1e-3)
        assert len(calls) == solution.iterations > 0
        assert recheck(FEATURES, to_host(solution), tol=1e-3).verdict == "pass"


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Dynamo detected")
def test_the_real_compiler_takes_the_same_steps(compiler, monkeypatch):
    # Probing for vector instructions and precompiling headers would take most of a minute.
    config = pytest.importorskip("torch._inductor.config")
    monkeypatch.setattr("torch._inductor.cpu_vec_isa.valid_vec_isa_list", list)
    monkeypatch.setattr(config, "cpp_cache_precompile_headers", False, raising=False)
    monkeypatch.setattr(config, "compile_threads", 1)
    lam, stop = 0.3 * lambda_max(FEATURES), lambda at: at.iteration == 2
    fused = to_host(solve(compiler("inductor"), lam, callback=stop))
    assert [kernel is not function for (function, _), kernel in fusion._kernels.items()] == [True]
    monkeypatch.undo()
    assert len(fused.support) and np.allclose(fused.dual, solve(FEATURES, lam, callback=stop).dual)
