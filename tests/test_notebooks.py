"""Each part of the course runs in a fresh kernel, draws, and is stored without its outputs."""

import re
import tempfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

COURSE = Path(__file__).resolve().parents[1] / "notebooks"
PARTS = sorted(COURSE.glob("*.ipynb"))
each_part = pytest.mark.parametrize("path", PARTS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def cells(notebook, kind):
    return [cell for cell in notebook.cells if cell.cell_type == kind]


def run(path, folder):
    """The outputs of all cells. Socket files stand in for ports, which parallel tests race for."""
    with tempfile.TemporaryDirectory() as sockets:
        config = Config({"KernelManager": {"transport": "ipc", "ip": f"{sockets}/kernel"}})
        notebook = NotebookClient(read(path), timeout=600, config=config).execute(cwd=str(folder))
    return [output for cell in cells(notebook, "code") for output in cell.outputs]


def links(text):
    return re.findall(r"\]\((?!https?:)([^)#]+)", text)


@each_part
def test_a_part_runs_cleanly_and_draws(path, tmp_path, monkeypatch):
    # A user's own kernels, IPython settings and plotting back end must not take part.
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("MPLBACKEND", "FSDD"):  # with recordings, the design study takes minutes
        monkeypatch.delenv(name, raising=False)
    (folder := tmp_path / "work").mkdir()

    outputs = run(path, folder)

    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert [output.text for output in outputs if "Warning: " in output.get("text", "")] == []
    assert list(folder.iterdir()) == []


@each_part
def test_a_part_is_stored_without_outputs(path):
    nbformat.validate(notebook := read(path))
    for cell in cells(notebook, "code"):
        assert (cell.outputs, cell.execution_count) == ([], None)


@each_part
def test_the_links_of_a_part_lead_somewhere(path):
    prose = "\n".join(cell.source for cell in cells(read(path), "markdown"))
    assert [link for link in links(prose) if not (COURSE / link).exists()] == []


def test_the_readme_lists_every_part_in_order():
    listed = links((COURSE / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in PARTS]
