"""Sphinx's settings. build.py says what it is given to read."""

from typing import Any

from pygments.lexers.special import TextLexer

import sheaf

project = "Sheaf"
release = sheaf.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 4

default_role = "literal"  # Docstrings write code between single backticks.
autodoc_default_options = {"members": True, "member-order": "groupwise"}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"
python_maximum_signature_line_length = 100

html_theme = "furo"
html_title = f"Sheaf {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["style.css"]
html_css_files = ["style.css"]

# Stands in for a colon while Napoleon reads an attribute, or what precedes it is taken for a type.
COLON = "\ue000"


def mend_docstring(
    app: Any, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    if what not in ("attribute", "property") or not lines:
        return
    if lines[0].startswith("Alias for field number"):
        lines.clear()
    else:
        lines[0] = lines[0].replace(":", COLON)


def restore_colons(
    app: Any, what: str, name: str, obj: Any, options: Any, lines: list[str]
) -> None:
    lines[:] = [line.replace(COLON, ":") for line in lines]


def mend_signature(
    app: Any, what: str, name: str, obj: Any, options: Any, signature: str | None, returns: Any
) -> tuple[str, None] | None:
    """A class that only its static methods make has no arguments to show."""
    return ("", None) if signature == "(*_, **__)" else None


def setup(app: Any) -> None:
    app.add_lexer("csv", TextLexer)
    app.connect("autodoc-process-docstring", mend_docstring, priority=0)
    app.connect("autodoc-process-docstring", restore_colons, priority=1000)
    app.connect("autodoc-process-signature", mend_signature)
