import jax
import pytest


@pytest.fixture(autouse=True)
def _quick_compiling():
    """These models are small and run briefly, so optimising them would take most of the time."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
