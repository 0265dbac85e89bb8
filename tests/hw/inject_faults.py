"""Shows that the RTL's tests can fail: `make faults`, or this script with parts of fault names.

Each fault goes into a scratch copy of hw/. It counts as caught only if the logic builds and then
fails a bench or a proof, and only if the same test passes without the fault.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import neurotile

HERE = Path(__file__).resolve().parent
PACKAGE = Path(neurotile.__file__).parent
sys.path.insert(0, str(HERE.parent))

from support.faults import FAULTS  # noqa: E402

SIGNS_OF_A_CATCH = ("SimulationError: ", "returned FAIL for")


def run_tests(tests, fault=None):
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder) / "neurotile").mkdir()
        shutil.copytree(PACKAGE / "hw", copy / "hw", ignore=shutil.ignore_patterns("__pycache__"))
        for entry in PACKAGE.iterdir():
            if entry.name != "hw":
                (copy / entry.name).symlink_to(entry)
        if fault:
            file = copy / "hw" / fault.file
            file.write_text(file.read_text("utf-8").replace(fault.sound, fault.faulty), "utf-8")
        options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={folder}/work"]
        return subprocess.run(
            [sys.executable, "-m", "pytest", *options, *(HERE / test for test in tests)],
            env=os.environ | {"PYTHONPATH": folder, "COCOTB_MAX_FAILURES": "1"},
            capture_output=True,
            text=True,
        )


def is_caught(fault):
    done = run_tests([fault.test], fault)
    caught = done.returncode == 1 and any(sign in done.stdout for sign in SIGNS_OF_A_CATCH)
    print(f"{'caught' if caught else 'MISSED':8}{fault.name:28}{fault.test}", flush=True)
    return caught


def main(words):
    faults = [each for each in FAULTS if not words or any(word in each.name for word in words)]
    if not faults:
        sys.exit(f"no such fault; choose from: {', '.join(each.name for each in FAULTS)}")
    if (sound := run_tests(sorted({fault.test for fault in faults}))).returncode:
        sys.exit(f"the tests fail without any fault:\n{sound.stdout}")
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or os.cpu_count())) as pool:
        caught = sum(pool.map(is_caught, faults))
    print(f"{caught} of {len(faults)} faults caught")
    sys.exit(caught < len(faults))


if __name__ == "__main__":
    main(sys.argv[1:])
