"""The package as a user installs it: from a wheel or a git URL, and away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neurotile.sim import Sound

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = {"src/neurotile": "", "fpga": "fpga", "hw": "hw", "models": "models", "sim": "sim"}
INSTALL = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files(folder):
    found = (Path(base, name) for base, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def copy_of_source(folder):
    skip = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in ("src", *list(FOLDERS)[1:]):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=skip)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder


def every_source_file():
    return {inside / path for name, inside in FOLDERS.items() for path in files(ROOT / name)}


def test_a_git_url_installs_every_file(tmp_path):
    source = copy_of_source(tmp_path / "source")
    who = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*who, "commit", "-m", "Everything"]):
        call("git", *command, cwd=source)
    call(*INSTALL, "--no-compile", "--target", tmp_path / "site", f"git+{source.as_uri()}")
    assert files(tmp_path / "site" / "neurotile") == every_source_file()


def test_the_wheel_holds_every_file_and_its_commands_work(tmp_path):
    source, site = copy_of_source(tmp_path / "source"), tmp_path / "site"
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source)
    call(*INSTALL, "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    assert files(site / "neurotile") == every_source_file()

    def installed(*command):
        return call(*command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)})

    where = installed(sys.executable, "-c", "import neurotile.hw as hw; print(hw.__file__)")
    assert Path(where.strip()).is_relative_to(site)

    neurotile = site / "bin" / "neurotile"
    Sound.sweep(300, 3000, 0.3).save(tmp_path / "sweep.wav")
    installed(neurotile, "listen", "sweep.wav", "--plot", "heard.png")
    assert (tmp_path / "heard.png").read_bytes().startswith(b"\x89PNG")
    installed(neurotile, "hdl", "--rows", "1", "--columns", "1", "--out", "hdl")
    assert all("module" in path.read_text() for path in (tmp_path / "hdl").glob("*.v"))
    assert len(list((tmp_path / "hdl").glob("*.v"))) >= 4

    (tmp_path / "net.toml").write_text(
        "format = 1\n[populations.h]\nsize = 1\nthreshold = -1.5\n"
        '[[connections]]\nfrom = "h"\nto = "h"\nweights = [[-2]]\ntau = 0.005\n'
    )
    for command in ("run", "cosim"):
        installed(neurotile, command, "net.toml", "--duration", "0.005", "--out", "trace.csv")
        t, h = np.loadtxt(tmp_path / "trace.csv", delimiter=",", skiprows=2).T
        assert h == pytest.approx(0.5 + np.exp(-3 * t / 5e-3), abs=0.01)
