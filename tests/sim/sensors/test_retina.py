import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.sparse.csgraph import laplacian

from neurotile.errors import FileError, ParameterError
from neurotile.sim import Retina

RETINA = Retina(shape=(3, 4))
GREYS = np.random.default_rng(0).integers(0, 256, (3, 4), dtype=np.uint8)


def test_contrast_is_the_receptor_less_a_resistive_grid():
    seen = RETINA.still(GREYS)
    places = np.indices((3, 4)).reshape(2, -1)
    grid = laplacian(1.0 * (np.abs(places[:, None] - places[:, :, None]).sum(axis=0) == 1))
    level = 4 * np.log(1 + GREYS.ravel() / 2.55) / np.log(101)
    contrast = level - np.linalg.solve(np.eye(12) + 1.5**2 * grid, level)
    assert_allclose(seen["level"], level)
    assert_allclose(seen["on"] - seen["off"], contrast, atol=1e-12)
    assert not (seen["on"] * seen["off"]).any()


def test_a_flash_rises_exponentially_to_the_still():
    trace = RETINA.simulate(light=GREYS.ravel() / 255, duration=0.01)
    rise = -np.expm1(-trace.t / RETINA.tau)[:, None]
    assert_allclose(trace["on"], rise * RETINA.still(GREYS)["on"], atol=1e-6)


def test_mismatch_is_a_fixed_pattern():
    flawed = RETINA.replace(mismatch=0.1)
    grey = np.full((3, 4), 0.5)
    assert 0.03 < flawed.still(grey)["level"].std() < 0.15
    assert (flawed.still(grey)["on"] == flawed.replace().still(grey)["on"]).all()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "L"),
        ("a.png", "RGBA"),
        ("a.png", "I;16"),
        ("a.gif", "P"),
        ("a.bmp", "RGB"),
        ("a.pgm", "L"),
    ],
)
def test_a_file_of_any_size_reads_like_its_array(tmp_path, name, mode):
    large = np.kron(GREYS, np.ones((5, 5), np.uint8))
    image = (
        Image.fromarray(large * np.uint16(257))
        if mode == "I;16"
        else Image.fromarray(large).convert(mode)
    )
    image.save(tmp_path / name)
    assert_allclose(RETINA.still(tmp_path / name)["on"], RETINA.still(GREYS)["on"], atol=1e-5)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # orientation: turn a quarter clockwise to show
    Image.fromarray(np.rot90(GREYS)).save(tmp_path / "a.png", exif=exif)
    assert_allclose(RETINA.still(tmp_path / "a.png")["level"], RETINA.still(GREYS)["level"])


def test_an_animation_reads_like_its_frames(tmp_path):
    first, second = Image.fromarray(GREYS), Image.fromarray(255 - GREYS)
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    times, volts = RETINA.film(tmp_path / "a.gif", 20)["level"]
    assert times[-1] == pytest.approx(0.1)
    stills = [RETINA.still(each)["level"] for each in (GREYS, 255 - GREYS)]
    assert_allclose(volts[[0, -1]], stills, atol=1e-5)


def test_what_is_not_a_picture_is_refused(tmp_path):
    Image.fromarray(GREYS).save(tmp_path / "whole.png")
    for content in (b"", b"text", (tmp_path / "whole.png").read_bytes()[:50]):
        (tmp_path / "a.png").write_bytes(content)
        with pytest.raises(FileError, match=r"a\.png"):
            RETINA.still(tmp_path / "a.png")
    for array in (GREYS * 1.0, GREYS.ravel(), np.full((3, 4), np.nan)):
        with pytest.raises(ParameterError, match="an image"):
            RETINA.still(array)
