import gc
import os
from pathlib import Path

import pytest
from amaranth.hdl import Elaboratable
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
# Hypothesis also draws on literals in whichever modules are imported by then. Under xdist that
# differs from run to run, and so would the examples.
providers._get_local_constants = lambda: providers._local_constants

# A test of a refusal leaves its design half built. Amaranth would warn of that once it is
# collected, in the middle of whichever test runs then.
Elaboratable._MustUse__silence = True


def pytest_collection_finish():
    """Spare the collector the libraries' many long-lived objects."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def data():
    """`data("fsdd")` is the path of a public data set; the test is skipped where it is absent."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    root = Path(os.environ.get("NEUROTILE_DATA", default))

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"the public data set {name!r} is absent; set NEUROTILE_DATA to its parent")
        return root / name

    return find
