"""What the simulator's benchmarks share."""

import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path


def one_core_libraries() -> None:
    """Keep BLAS and OpenMP to one thread. Call it before importing NumPy."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")


def hardware() -> str:
    """The processor, its widest vectors, and the Python version."""
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", info)
    vectors = next((f", {name}" for name in ("avx512f", "avx2", "asimd") if name in info), "")
    name = model[1] if model else platform.machine()
    return f"{name}{vectors}, {os.cpu_count()} cores, Python {platform.python_version()}"


def timed(work: Callable[[], object]) -> tuple[float, object]:
    """Seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
