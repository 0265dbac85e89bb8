import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from neurotile.cli import main
from neurotile.cli.chip import NAMES
from neurotile.errors import SimulationError
from neurotile.plot import chip
from neurotile.sim.chips import Swimmer


@pytest.mark.parametrize("name", NAMES)
def test_each_chip_draws_its_figure(tmp_path, name):
    picture = tmp_path / "figure.png"
    result = CliRunner().invoke(main, ["chip", name, "--plot", str(picture), "--mismatch", "0.02"])
    assert (result.exit_code, result.stderr) == (0, "")
    assert (np.ptp(imread(picture)[..., :3], axis=2) > 0.3).mean() > 0.004  # coloured curves


def test_a_badly_mismatched_swimmer_is_drawn_with_a_shorter_step():
    with pytest.raises(SimulationError, match="set step"):
        Swimmer(mismatch=0.4).simulate(duration=0.01)
    assert len(chip("swimmer", mismatch=0.4).axes[0].lines) == 12


def test_the_figure_shows_the_model():
    plate = chip("plate").axes[0].lines[0].get_ydata()
    assert plate[0] == pytest.approx(1.380, abs=1e-3)
    assert (chip("plate", mismatch=0.1).axes[0].lines[0].get_ydata() != plate).all()


@pytest.mark.parametrize("arguments", [["cochlea"], ["plate", "--plot", "figure.csv"]])
def test_a_mistake_is_one_line(arguments):
    result = CliRunner().invoke(main, ["chip", *arguments])
    assert result.exit_code != 0
    assert len(result.stderr.splitlines()) == 1
