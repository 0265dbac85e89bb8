"""Runs the YoWASP tools. They see only the folder that they work in."""

import os
import subprocess
import sys
from pathlib import Path


def yowasp(folder, tool, *arguments):
    """The finished process. A missing tool is an error, never a skip."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        [f"yowasp-{tool}", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
