"""What commands share in showing their work. Heavy modules are imported on first use, to keep `--help` quick."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assay.files.paths import shell_word
from assay.records.errors import InputError
from assay.records.messages import chosen_language, set_language, t

if TYPE_CHECKING:
    from assay.report.page import Page
    from assay.runs.comparing import Comparison
    from assay.runs.run import Run
    from assay.suite import Suite
    from assay.suite.sources import PromptfooChoices

_SECONDS_BETWEEN_LOG_LINES = 10


def open_suite(path: Path, grader: str | None = None) -> "Suite":
    """Load a suite, and from here on speak its language unless another was asked for."""
    from assay.suite.sources import suite_from

    return _speaking(suite_from(path, grader))


def open_variants(path: Path, **choices: Unpack["PromptfooChoices"]) -> dict[str, "Suite"]:
    """Load each variant of a suite or config, and say what in it has no effect before anything is spent."""
    from assay.suite.sources import load_variants

    variants = load_variants(path, **choices)
    for notice in _speaking(next(iter(variants.values()))).notices:
        print(notice.reworded().message, file=sys.stderr)
    return variants


def _speaking(suite: "Suite") -> "Suite":
    set_language(chosen_language() or suite.spec.language)
    return suite


def show_outcome(done: "Run | Comparison", as_json: bool) -> None:
    """Show a run or a comparison, in the terminal or as JSON."""
    from assay.report.terminal import make_console
    from assay.runs.comparing import Comparison, print_outcome

    if as_json:
        print_json(done.summary() if isinstance(done, Comparison) else done.report)
    else:
        print_outcome(make_console(), done)


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Give a function that shows progress: a bar on a terminal, or an occasional line in a log."""
    if not sys.stderr.isatty():
        yield _log_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def _log_lines() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def log(stage: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            print(f"{stage} {done}/{total}", file=sys.stderr, flush=True)

    return log


def print_json(value: object) -> None:
    """Print a value as indented JSON, with keys masked."""
    import msgspec

    from assay.records.masking import masked

    sys.stdout.flush()
    sys.stdout.buffer.write(
        msgspec.json.format(msgspec.json.encode(masked(msgspec.to_builtins(value, enc_hook=str)))) + b"\n"
    )


def show_page(result: object, page: "Page", as_json: bool = False, html: Path | None = None) -> None:
    """Show the page in the terminal, or else the result as JSON. With `html`, also save the page."""
    if html:
        from assay.report.page import write_page

        write_page(html, page)
    if as_json:
        print_json(result)
    else:
        from assay.report.terminal import make_console, print_page

        print_page(make_console(), page)


def speak_as_the_run(folder: Path) -> None:
    """Use the language that a run was made in, unless another was asked for."""
    from assay.runs.record import read_report

    with suppress(InputError):
        set_language(chosen_language() or read_report(folder)[1].language)


def command_line(*words: object) -> str:
    """Write the `assay` command to run next, indented and quoted so that it works when pasted."""
    return "  assay " + " ".join(map(shell_word, words))


def place_options(suite: Path | None, store: str | None = None) -> list[object]:
    """Repeat the options that said where the suite and the store are, so that the next command finds them."""
    given = {"--suite": suite if suite != Path() else None, "--store": store}
    return [word for name, value in given.items() if value for word in (name, value)]


def how_to_fill(sheet: Path, rows: int, disputes: bool) -> str:
    """Say what to fill in on a sheet that was just written."""
    if disputes:
        return t(
            "Rows to arbitrate in {sheet}: {count}. Fill in the label and the reason, and the rule if the rubric "
            "has rules, then run:",
            sheet=sheet,
            count=rows,
        )
    return t("Rows to label in {sheet}: {count}. Fill in the label column, then run:", sheet=sheet, count=rows)
