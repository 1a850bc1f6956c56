"""Write docs/reference from the code: `python docs/generate.py`."""

import ast
import inspect
import textwrap
from pathlib import Path

import typer

import assay
from assay.checks.registry import built_in_checks
from assay.cli import build_app

NOTE = "Generated from the code by `python docs/generate.py`."
COMPLETION = "`assay --install-completion` sets up completion for bash, zsh, fish or PowerShell."


def table(title, headers, rows):
    lines = (
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (headers, ["---"] * len(headers), *rows)
    )
    return f"{title}\n\n" + "\n".join(lines) + "\n"


def summary(thing):
    """Return a docstring's prose on one line, without its example."""
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return " ".join(" ".join(part for part in paragraphs if not is_example(part)).split())


def is_example(paragraph):
    try:
        ast.parse(textwrap.dedent(paragraph))
    except SyntaxError:
        return paragraph.startswith((" ", ">>>"))
    return True


def commands(command, name):
    for word, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{name} {word}")
    if not hasattr(command, "commands"):
        rows = [
            [
                f"`{', '.join(part.opts) if part.opts[0].startswith('-') else part.name.upper()}`",
                getattr(part, "help", None) or "",
            ]
            for part in command.params
        ]
        title = f"## {name}\n\n{' '.join(command.help.split())}"
        yield table(title, ["Argument", "Meaning"], rows) if rows else f"{title}\n"


def options(function, hidden):
    return ", ".join(
        f"`{name}`" if given.default is given.empty else f"`{name}={given.default!r}`"
        for name, given in inspect.signature(function).parameters.items()
        if name not in hidden
    )


def pages():
    checks = ([f"`{check.__name__}`", options(check, {"folder"}), summary(check)] for check in built_in_checks())
    public = ((name, getattr(assay, name)) for name in assay.__all__)
    functions = (
        [f"`assay.{name}`", options(value, {"progress"}), summary(value)]
        for name, value in public
        if inspect.isfunction(value)
    )
    return {
        "commands.md": "\n".join(
            [f"# Commands\n\n{NOTE}\n\n{COMPLETION}\n", *commands(typer.main.get_command(build_app()), "assay")]
        ),
        "checks.md": table(
            f"# Checks\n\n{NOTE} An option without a default is required.", ["Check", "Options", "Meaning"], checks
        ),
        "python.md": table(f"# Python functions\n\n{NOTE}", ["Function", "Arguments", "Meaning"], functions),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parent / "reference" / name).write_text(text, encoding="utf-8")
