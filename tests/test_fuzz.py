"""Whatever the bytes, a parser accepts them or raises a NeurotileError, within its caps."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap reads /proc")
@pytest.mark.parametrize("target", ["ntc", "calibration", "snapshot", "protocol"])
def test_a_parser_survives_fuzzing(target, tmp_path):
    command = [sys.executable, "-m", "support.fuzz", target, str(tmp_path)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["accepted"] > 1
    assert counts["refused"] > 50
    assert counts["growth"] < 100e6  # bytes; each bomb holds 268 MB
