"""The `assay` command. Each module in `commands` has its own `app`, and imports its work only when it runs."""

import gc
import io
import os
import pkgutil
import sys
import traceback
from contextlib import nullcontext
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from assay.cli import commands
from assay.cli.guard import masking_terminal, supervise
from assay.cli.help import GroupedCommands, command_groups, prepare_help
from assay.cli.json_output import answering_in_json
from assay.cli.options import Lang
from assay.cli.output import show_error
from assay.cli.process import tune_process
from assay.records.errors import AssayError, without_sudden_exit
from assay.records.messages import language, t
from assay.report.places import set_places
from assay.version import VERSION

_INTERRUPTED = 130
_RUN_USER_CODE = {"run", "compare", "calibrate", "probe", "drift", "monitor", "tune", "explain"}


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


def build_app(only_run: bool = False) -> typer.Typer:
    """Gather the commands of every module in `commands` into one application, or make one of `run` alone."""
    app = typer.Typer(
        name="assay",
        cls=GroupedCommands,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    if only_run:
        app.command()(import_module(f"{commands.__name__}.start").run)
        return app
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(import_module(f"{commands.__name__}.{module.name}").app)
    return app


def command() -> None:
    """Start the process, and run the command that its arguments name."""
    tune_process()
    try:
        if _RUN_USER_CODE.isdisjoint(sys.argv[1:4]):
            main()
        elif hasattr(os, "fork"):
            supervise(main)
        else:
            with without_sudden_exit():
                main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    """Run a command and end in SystemExit. A crash exits with 4, since Python's own 1 would read as BLOCK."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    words = sys.argv[1:] if arguments is None else arguments
    # A command that keeps running answers for itself.
    as_json = "--json" in words and {"--watch", "--help", "-h"}.isdisjoint(words)
    set_places(fresh=True)
    with masking_terminal(), answering_in_json(_command_name(words)) if as_json else nullcontext():
        _dispatch(arguments)


def _command_name(words: list[str]) -> str:
    known = [name for names in command_groups().values() for name in names]
    return next((word for word in words if word in known), "")


def _dispatch(arguments: list[str] | None) -> None:
    try:
        words = sys.argv[1:] if arguments is None else arguments
        # The command that people wait for most often does not build the fifty others.
        app = typer.main.get_command(build_app(only_run=words[:1] == ["run"]))
        # Help is printed while the words are still being read, so --lang comes too late for it.
        prepare_help(app, chinese=language() == "zh" or "--lang=zh" in "=".join(words))
        app(arguments)
    except SystemExit as ended:
        if _raised_by_user_code(ended):
            _fail(t("Your code ended the process, so there is no verdict."), AssayError.exit_code)
        raise
    except AssayError as error:
        _fail(str(error), error.exit_code, error)
    except OSError as error:
        from assay.files.textfile import os_cause

        _fail(f"{error.filename}: {os_cause(error)}" if error.filename else os_cause(error), AssayError.exit_code)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BaseException:
        traceback.print_exc()
        print(t("This is a fault in Assay. Please report it with the lines above."), file=sys.stderr)
        sys.exit(AssayError.exit_code)


def _raised_by_user_code(ended: SystemExit) -> bool:
    """Every exit that Assay means comes from the command-line library, or from the server that a command started."""
    *_, (frame, _line) = traceback.walk_tb(ended.__traceback__)
    return frame.f_globals.get("__name__", "").partition(".")[0] not in ("typer", "click", "uvicorn")


def _fail(problem: str, code: int, error: BaseException | None = None) -> NoReturn:
    show_error(problem, error)
    sys.exit(code)
