"""Makes a site of plain Markdown: contents from the pages' own tables, and notebooks as pages."""

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from sphinx.application import Sphinx

PAGE = re.compile(r"\]\(([^)#:]+)\.(?:md|ipynb)\)")


def contents(pages: Iterable[str], caption: str = "") -> str:
    """A part of the side bar."""
    options = [":hidden:", *[f":caption: {caption}"] * bool(caption)]
    return "\n".join(["\n```{toctree}", *options, *pages, "```\n"])


def front_page(text: str) -> str:
    """The README. Each row of its table of pages becomes a part of the side bar."""
    rows = re.findall(r"^\| (.+?) \| (\[.*)", text.partition("## Manual")[2], re.MULTILINE)
    return text + "".join(contents(PAGE.findall(links), topic) for topic, links in rows)


def notebook_page(text: str, name: str) -> str:
    """A notebook's prose and code, with a link to the file."""
    cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(text)["cells"]]
    parts = [f"```python\n{source}\n```" if kind == "code" else source for kind, source in cells]
    note = f"*To see the results, {{download}}`download this notebook <{name}>` and run it.*"
    return "\n\n".join(parts).replace("\n", f"\n\n{note}\n", 1)


def prepare(app: Sphinx, page: str, source: list[str]) -> None:
    path = Path(app.env.doc2path(page))
    if page == app.config.root_doc:
        source[0] = front_page(source[0])
    elif page == "notebooks/README":
        source[0] += contents(PAGE.findall(source[0]))
    elif path.suffix == ".ipynb":
        source[0] = notebook_page(source[0], path.name)


def add_index(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", prepare)
    app.connect("build-finished", add_index)
