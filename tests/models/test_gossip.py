import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurotile.errors import ParameterError
from neurotile.models import Gossip


def rate(nodes, runs, cycles=20, **options):
    rng = np.random.default_rng(nodes)
    rates = []
    for _ in range(runs):
        values = rng.normal(size=nodes)
        after = Gossip(nodes, random_state=rng, **options).average(values, cycles)
        rates.append((after.var() / values.var()) ** (1 / cycles))
    return np.mean(rates)


@pytest.mark.parametrize(("nodes", "runs"), [(10**3, 20), (10**4, 5), (10**5, 1), (10**6, 1)])
def test_variance_falls_at_the_published_rate(nodes, runs):
    assert rate(nodes, runs) == pytest.approx(0.303, abs=0.01)


def test_caches_do_as_well():
    assert 0.27 < rate(2000, 3, peers="cache") < 0.34


def test_the_published_bound():
    assert Gossip(10**4).cycles_needed(1e-10) == 49
    assert Gossip(1).cycles_needed(10, risk=1) == 0


@pytest.mark.parametrize("loss", [0.5, 0.9])
def test_the_bound_allows_for_loss(loss):
    gossip, values = Gossip(1000, loss=loss, random_state=0), np.linspace(-1, 1, 1000)
    cycles = gossip.cycles_needed(1e-8, spread=values.std())
    assert 1e-13 < np.abs(gossip.average(values, cycles)).max() < 1e-8


@pytest.mark.parametrize(("nodes", "peers"), [(10**4, "uniform"), (2000, "cache")])
def test_cycles_to_ten_digits(nodes, peers):
    values = np.random.default_rng(0).normal(size=nodes)
    gossip, mean = Gossip(nodes, peers=peers, random_state=0), values.mean()
    while np.abs(values - mean).max() > 1e-10 and gossip.cycles < 60:
        gossip.cycle(values)
    assert 39 <= gossip.cycles <= 45


@given(
    nodes=st.integers(1, 50),
    peers=st.sampled_from(["uniform", "cache"]),
    size=st.integers(6, 25),
    loss=st.sampled_from([0, 0.5]),
    seed=st.integers(0, 1000),
)
def test_contacts_are_applied_in_turn_and_reach_the_mean(nodes, peers, size, loss, seed):
    options = {"peers": peers, "cache_size": size, "loss": loss, "random_state": seed}
    values = np.random.default_rng(seed).normal(size=(nodes, 2, 3))
    gossip, naive = Gossip(nodes, **options), values.copy()
    for _ in range(3):
        callers, partners = gossip._contacts()
        assert len(set(callers)) == len(callers)
        for i, j in zip(callers, partners, strict=True):
            naive[i] = naive[j] = (naive[i] + naive[j]) / 2
    np.testing.assert_array_equal(Gossip(nodes, **options).average(values, 3), naive)
    assert np.abs(gossip.average(naive, 120) - values.mean(axis=0)).max() < 1e-8


def test_caches_hold_no_duplicate_and_forget_those_who_left():
    gossip = Gossip(300, peers="cache", random_state=0)
    values = gossip.average(np.arange(300), 2)
    gossip.leave(range(100, 200))
    held = values[gossip.alive].mean()
    values = gossip.average(values, 150)
    np.testing.assert_allclose(values[gossip.alive], held, atol=1e-9)
    for node in np.flatnonzero(gossip.alive):
        known = [address for address in gossip._caches.entries[node, 0] if address >= 0]
        assert len(set(known) - {node}) == len(known) >= 10
        assert gossip.alive[known].all()


def test_loss_slows_gossip_and_churn_thins_it():
    # Half the contacts keep E[2^-contacts] = 3/4 · e^(-1/4) of the variance.
    assert rate(10**4, 2, loss=0.5) == pytest.approx(0.75 * np.exp(-0.25), abs=0.01)
    gossip = Gossip(10**4, churn=0.02, random_state=0)
    values = gossip.average(np.random.default_rng(0).normal(size=10**4), 30)
    assert gossip.alive.mean() == pytest.approx(0.98**30, abs=0.02)
    assert values[gossip.alive].std() < 1e-7
    assert abs(values[gossip.alive].mean()) < 0.03


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Gossip(0), "nodes must be"),
        (lambda: Gossip(3, peers="cach"), "did you mean 'cache'"),
        (lambda: Gossip(3, loss=1), "loss must be"),
        (lambda: Gossip(3).average([1, 2], 0), "each of the 3 nodes"),
        (lambda: Gossip(3).average([1, 2, np.nan], 1), "NaN"),
        (lambda: Gossip(3).cycle(np.arange(3)), "float64"),
        (lambda: Gossip(3).leave([3]), "from 0 to 2"),
        (lambda: Gossip(3).leave(["a"]), "not 'a'"),
        (lambda: Gossip(3).leave({0, 1, 2}), "every node has left"),
        (lambda: Gossip(2).cycle([[1], [1, 2]]), "in place"),
        (lambda: Gossip(3, churn=1).average([1, 2, 3], 1), "every node has left"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ParameterError, match=message):
        call()
