"""The reduced method on real worker processes, bound to the loopback address."""

import os
import pickle
import signal
import time

import numpy as np
import pytest

from mossart_opt import Formulation, InputError, lambda_max, solve, solve_path
from mossart_opt.reference import recheck
from mossart_opt.solver.placement import on_cluster, to_host
from tests.solver.columns import Pinball

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
backend = pytest.importorskip("mossart_opt.solver.backends.cluster")
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as running:
        yield running


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def samples(n):
    return np.random.default_rng(0).normal(size=(n, 6)) + 1


def assert_same_optimum(features, remote, local):
    assert recheck(features, to_host(remote), tol=1e-4).verdict == "pass"
    assert remote.lower_bound <= local.objective and local.lower_bound <= remote.objective


@pytest.mark.parametrize(
    "form", [Formulation(), Formulation("huber", affine=True), Formulation(Pinball())], ids=str
)
def test_interval_overlaps_the_local_one(client, form):
    features, weights = samples(3000), np.arange(3000) % 3 + 1
    chunked = da.from_array(features, chunks=((700, 0, 1300, 1000), 4))
    lam = 0.3 * lambda_max(chunked, form.unconstrained())
    assert lam == pytest.approx(0.3 * lambda_max(features, form.unconstrained()))
    remote = solve(chunked, lam, form, sample_weight=weights)
    assert isinstance(remote.dual, da.Array) and isinstance(remote.theta.right, da.Array)
    assert remote.theta.rows(remote.support[:1]).shape == (1, 3000)
    assert_same_optimum(features, remote, solve(features, lam, form, sample_weight=weights))


def test_a_path_starts_from_arrays_that_stay_on_the_workers(cluster):
    features = samples(2000)
    with on_cluster(features, cluster.scheduler_address) as chunked:
        last = solve_path(chunked, n_lams=3, min_ratio=0.5)[-1]
        assert_same_optimum(features, last, solve(features, last.lam))


def test_traffic_does_not_grow_with_n(client, monkeypatch):
    sizes, wait = [], backend.ClusterBackend._wait

    def counted(self, future):
        if not isinstance(wait(self, future), distributed.Future):
            sizes.append(len(pickle.dumps(future.result())))
        return future

    monkeypatch.setattr(backend.ClusterBackend, "_wait", counted)
    traffic = []
    for n in (4000, 40000):
        sizes.clear()
        features = samples(n)
        chunked = da.from_array(features, chunks=(n // 4, -1))
        solve(chunked, 0.3 * lambda_max(features), callback=lambda at: at.iteration == 12)
        traffic.append(sum(sizes))
    assert traffic[1] < 1.3 * traffic[0]
    assert traffic[1] < features.nbytes


def test_a_bad_cell_is_named_by_its_row_in_the_whole_array(client):
    features = samples(2000)
    features[1500, 2] = np.nan
    with pytest.raises(InputError, match="row 1500, column 2"):
        solve(da.from_array(features, chunks=(500, -1)), 1.0)


def test_the_solve_survives_a_killed_worker(client):
    features = samples(3000)
    lam, killed = 0.3 * lambda_max(features), []

    def kill_one(progress):
        if progress.iteration == 7 and not killed:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    remote = solve(da.from_array(features, chunks=(500, -1)), lam, callback=kill_one)
    assert killed and remote.status == "optimal"
    assert_same_optimum(features, remote, solve(features, lam))


@pytest.mark.parametrize("kind", [TimeoutError, FileNotFoundError])
def test_an_error_in_a_chunk_or_in_a_pass_is_raised_as_it_is(client, kind):
    def unreadable(*_):
        raise kind("its own words")

    chunked = da.from_array(samples(2000), chunks=(500, -1))
    with pytest.raises(kind, match=r"^its own words"):
        solve(chunked.map_blocks(unreadable, meta=np.empty((0, 0))), 1.0)
    with pytest.raises(kind, match=r"^its own words"):
        backend.ClusterBackend(chunked, None).run(unreadable)


def kill_a_worker(client):
    worker, pid = min(client.run(os.getpid).items())
    os.kill(pid, signal.SIGKILL)
    while worker in client.nthreads():
        time.sleep(0.02)


def test_a_path_survives_a_worker_killed_between_points_and_says_what_was_lost(client):
    features, seen = samples(2000), []

    def kill_after_the_second(solution):
        seen.append(solution)
        if len(seen) == 2:
            kill_a_worker(client)

    chunked = da.from_array(features, chunks=(500, -1))
    path = solve_path(chunked, n_lams=3, min_ratio=0.3, on_solution=kill_after_the_second)
    assert_same_optimum(features, path[2], solve(features, path[2].lam))
    with pytest.raises(backend.WorkerLostError, match="dual point and Θ"):
        to_host(path[1])


def test_a_result_is_collected_by_whichever_worker_takes_the_task(client):
    home, other = client.nthreads()

    def post():
        from mossart_opt.solver.backends import cluster

        cluster._outbox["token", 0] = np.ones((1, 1))

    client.run(post, workers=[home])
    assert client.submit(backend._collect, "token", 0, home, workers=[other]).result() == 1


def test_a_checkpoint_carries_the_steps_over_on_a_cluster(client, tmp_path):
    chunked = da.from_array(samples(2000), chunks=(500, -1))
    lam, saved = 0.3 * lambda_max(chunked), {"checkpoint": tmp_path / "run", "tol": 1e-3}
    assert solve(chunked, lam, callback=lambda at: at.iteration == 3, **saved).status == "stopped"
    resumed, whole = solve(chunked, lam, **saved), solve(chunked, lam, tol=1e-3)
    assert resumed.iterations == whole.iterations
    assert resumed.objective == pytest.approx(whole.objective, rel=1e-10)


def test_a_dask_array_needs_a_client():
    with pytest.raises(InputError, match="Client"):
        solve(da.ones((10, 2)), 1.0)
