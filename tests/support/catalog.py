"""Every translatable text in the source."""

import ast
from pathlib import Path

import jinja2
import typer

import assay
from assay.cli import build_app
from assay.cli.help import parts_with_help

SOURCE = Path(assay.__file__).parent
MARKERS = ("t", "phrase")


def source_texts():
    """Each text with the first file that uses it. A call of t() or phrase() on anything but a literal is an error."""
    found = {}
    for path in sorted(SOURCE.rglob("*")):
        for text in _texts(path):
            found.setdefault(text, path.relative_to(SOURCE))
    for part in parts_with_help(typer.main.get_command(build_app())):
        found.setdefault(part.help, Path("help"))
    return found


def phrase_templates():
    """The templates that are kept as phrases."""
    return {text for path in SOURCE.rglob("*.py") for text in _texts(path, ["phrase"])}


def _texts(path, markers=MARKERS):
    if path.suffix == ".py":
        nodes = ast.walk(ast.parse(path.read_bytes()))
        calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") in markers]
    elif "templates" in path.parts and path.suffix in (".html", ".md", ".xml"):
        nodes = jinja2.Environment().parse(path.read_text(encoding="utf-8")).find_all(jinja2.nodes.Call)
        calls = [node for node in nodes if getattr(node.node, "name", "") == "t"]
    else:
        return []
    texts = [getattr(call.args[0], "value", None) for call in calls]
    assert all(isinstance(text, str) for text in texts), (
        f"{path} calls t() or phrase() on something that is not a literal"
    )
    return texts
