import pytest

from neurotile.process import characterise
from support.kits import stand_in


@pytest.fixture(scope="session")
def pdk(tmp_path_factory):
    """The stand-in kit, under a name that no deck could hold."""
    return stand_in(tmp_path_factory.mktemp("kit") / "my kit; $HOME 'µ'\n.control")


@pytest.fixture(scope="session")
def measured(pdk, tmp_path_factory):
    """The file of the reference cells in the stand-in kit."""
    folder = tmp_path_factory.mktemp("cells")
    (folder / "cells.toml").write_text('corners = ["typical", "ss"]\ntemperatures = 27\ndraws = 50')
    characterise(folder / "cells.toml", folder / "cells.json", pdk=pdk, workers=2)
    return folder / "cells.json"
