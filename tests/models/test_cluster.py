"""The same calls on a Dask cluster, where a worker dies in the middle of the work."""

import os
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from neurotile.errors import ParameterError, ToolError
from neurotile.models import CascadeSVC, NewscastEM
from support.cluster import local_client

POINTS = make_blobs(900, centers=[[0, 0], [4, 0], [0, 5]], random_state=0)[0]
START = {
    "weights_init": [0.2, 0.3, 0.5],
    "means_init": [[1, 1], [3, 1], [1, 3]],
    "precisions_init": [np.eye(2)] * 3,
}


@pytest.fixture(scope="module")
def client():
    with local_client(processes=False) as client:
        yield client


def test_the_cascade_survives_a_worker_that_dies(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    mark, parent = str(tmp_path / "died"), os.getpid()

    def fatal(a, b):
        if os.getpid() != parent and len(a) > 100 and not Path(mark).exists():  # past the leaves
            Path(mark).touch()
            os._exit(1)
        return rbf_kernel(a, b)

    expected = CascadeSVC(kernel=fatal).fit(scale(X), y)
    with local_client(processes=True) as cluster:
        model = CascadeSVC(kernel=fatal).fit(scale(X), y, client=cluster)
    assert Path(mark).exists()
    np.testing.assert_allclose(model.dual_coef_, expected.dual_coef_, atol=1e-9)
    assert model.objective_[0] == pytest.approx(59.761345, rel=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_many_classes_on_a_cluster(client, kernel):
    X, y = make_blobs(150, cluster_std=3, random_state=0)
    X = X @ X.T if kernel == "precomputed" else X
    here, there = (
        CascadeSVC(kernel=kernel, n_partitions=2).fit(X, y, client=c) for c in (None, client)
    )
    np.testing.assert_allclose(there.decision_function(X), here.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("nodes", [None, 50, 900])
def test_shards_give_the_central_mixture(client, nodes):
    shards = [client.submit(np.copy, part) for part in np.split(POINTS, [1, 1, 500])]
    model = NewscastEM(3, n_nodes=nodes, random_state=0, **START).fit(shards, client=client)
    expected = GaussianMixture(3, **START).fit(POINTS)
    assert len(model.node_means_) == (nodes or 3)
    np.testing.assert_allclose(model.covariances_, expected.covariances_, atol=1e-6)


def test_no_point_leaves_its_worker(client, monkeypatch):
    gather, sizes = client.gather, []

    def watched(futures):
        answers = gather(futures)
        parts = (p for answer in answers for p in (answer if type(answer) is tuple else [answer]))
        sizes.extend(map(np.size, parts))
        return answers

    monkeypatch.setattr(client, "gather", watched)
    model = NewscastEM(3, random_state=0).fit(da.from_array(POINTS, (300, 1)), client=client)
    assert 0 < max(sizes) <= 24  # the centres of 12 clusters
    assert model.score(POINTS) == pytest.approx(GaussianMixture(3).fit(POINTS).score(POINTS), 1e-3)


@pytest.mark.parametrize("scattered", [False, True])
def test_a_lost_shard_is_made_again_or_reported(scattered):
    with local_client(processes=False) as cluster:
        place = cluster.scatter if scattered else partial(cluster.submit, np.copy)
        shards = [place(part) for part in np.split(POINTS, 4)]

        def lose(_):
            if len(cluster.nthreads()) == 2:
                (holder,) = cluster.who_has(shards[:1])[shards[0].key]
                (worker,) = (w for w in cluster.cluster.workers.values() if w.address == holder)
                cluster.sync(worker.close)

        fit = partial(NewscastEM(3, **START).fit, shards, client=cluster, progress=lose)
        if scattered:
            with pytest.raises(ToolError, match="shard was lost"):
                fit()
        else:
            expected = GaussianMixture(3, **START).fit(POINTS)
            np.testing.assert_allclose(fit().means_, expected.means_, atol=1e-6)
        assert len(cluster.nthreads()) == 1


@pytest.mark.parametrize(
    ("parts", "nodes", "message"),
    [
        ([POINTS, POINTS[:, :1]], None, "all of one width"),
        ([POINTS, POINTS * np.nan], None, "NaN"),
        ([POINTS, POINTS + 1], 1, "one for each shard"),
        ([], None, "list of futures"),
    ],
)
def test_refusals(client, parts, nodes, message):
    with pytest.raises(ParameterError, match=message):
        NewscastEM(n_nodes=nodes).fit([client.submit(np.copy, p) for p in parts], client=client)
