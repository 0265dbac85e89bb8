"""A Dask cluster on this computer's loopback interface."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_client(*, processes):
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp://",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        "silence_logs": 60,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=processes, **options) as cluster:
        with Client(cluster, set_as_default=False) as client:
            yield client
