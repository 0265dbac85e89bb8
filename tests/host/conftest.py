import pytest

from support.terminals import emulated


@pytest.fixture(scope="session")
def emulator_port(tmp_path_factory):
    """A port that leads to the emulator's RTL, which is slow to build."""
    with emulated(tmp_path_factory.mktemp("emulator")) as port:
        yield port
