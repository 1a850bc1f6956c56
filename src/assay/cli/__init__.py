"""The `assay` command. Each module in `commands` has its own `app`, and imports its work only when it runs."""

import gc
import io
import pkgutil
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from assay.cli import commands
from assay.cli.help import prepare_help
from assay.cli.options import Lang
from assay.errors import AssayError
from assay.messages import language, t
from assay.version import VERSION

_INTERRUPTED = 130


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"assay {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    lang: Lang = None,
) -> None:
    """May this change be released? Start with 'assay init', then 'assay run'.

    Exit codes: 0 PASS, 1 BLOCK, 2 bad input, 3 REVIEW, 4 broken, 130 interrupted.
    """


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="assay",
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)
    return app


def command() -> None:
    """The process's entry point. A run makes millions of objects and few cycles, so it looks for cycles seldom."""
    gc.set_threshold(200_000, 20, 100)
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Always ends in SystemExit. Python's own code for a crash is 1, which would read as BLOCK."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app, words = typer.main.get_command(build_app()), sys.argv[1:] if arguments is None else arguments
        # Help is printed while the words are still being read, so --lang comes too late for it.
        prepare_help(app, chinese=language() == "zh" or "--lang=zh" in "=".join(words))
        app(arguments)
    except AssayError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        from assay.files.textfile import os_cause

        _fail(f"{error.filename}: {os_cause(error)}" if error.filename else os_cause(error), AssayError.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception:
        import traceback

        traceback.print_exc()
        print(t("This is a fault in Assay. Please report it with the lines above."), file=sys.stderr)
        sys.exit(AssayError.exit_code)


def _fail(problem: str, code: int) -> NoReturn:
    from assay.text import printable

    print(t("Error: {problem}", problem=printable(problem)), file=sys.stderr)
    sys.exit(code)
