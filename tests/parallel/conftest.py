import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.support import loopback


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes. Dask's defaults would listen on every interface for its dashboard."""
    distributed = pytest.importorskip("distributed")
    loopback.watch(True)
    try:
        with distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            preload=[loopback.__name__],
        ) as cluster:
            yield cluster
    finally:
        loopback.watch(False)
    assert loopback.hosts() <= set(loopback.LOOPBACK)


@pytest.fixture
def client(cluster):
    with cluster.get_client() as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(scope="package")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool
