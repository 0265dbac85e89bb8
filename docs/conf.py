"""Settings of the manual's site, which `make docs` builds.

Its source folder is the whole repository, so that a link means the same here as on GitHub. The
README is the front page.
"""

import sys
from importlib.metadata import version as installed
from pathlib import Path

DOCS = Path(__file__).resolve().parent
sys.path += [str(DOCS / "_site"), str(DOCS.parent / "tests")]

project = html_title = "neurotile"
release = installed("neurotile")
extensions = ["myst_parser", "sphinx.ext.napoleon", "sphinx_click", "site_pages", "site_reference"]

root_doc = "README"
source_suffix = {".md": "markdown", ".ipynb": "markdown", ".rst": "restructuredtext"}
include_patterns = ["README.md", "docs", "docs/**", "notebooks", "notebooks/*"]

default_role = "code"
highlight_language = "none"
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4

add_module_names = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_google_docstring = False
napoleon_use_param = False  # so that arguments which are described together stay together
napoleon_use_rtype = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_copy_source = False
html_css_files = ["site.css"]
html_show_copyright = False
html_static_path = ["_site/site.css"]
