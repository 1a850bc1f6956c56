"""What commands share in showing their work. Heavy modules are imported on first use, to keep `--help` quick."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assay.cli.json_output import note_error
from assay.cli.json_output import print_json as print_json
from assay.files.paths import relative, shell_word
from assay.records.errors import InputError
from assay.records.messages import chosen_language, set_language, t
from assay.report.places import set_places, suggested_command, with_places

if TYPE_CHECKING:
    from assay.report.page import Page
    from assay.runs.comparing import Comparison
    from assay.runs.previous import RunScores
    from assay.runs.run import Run
    from assay.suite import Suite
    from assay.suite.sources import PromptfooChoices

_SECONDS_BETWEEN_LOG_LINES = 10


def open_suite(path: Path, grader: str | None = None) -> "Suite":
    """Load a suite, and from here on speak its language unless another was asked for."""
    from assay.suite.sources import suite_from

    set_places(suite=path)
    return _speaking(suite_from(path, grader))


def open_variants(path: Path, *, plan_only: bool = False, **choices: Unpack["PromptfooChoices"]) -> dict[str, "Suite"]:
    """Load each variant of a suite or config, and say what in it has no effect before anything is spent."""
    from assay.suite.sources import load_variants

    set_places(suite=path)
    variants = load_variants(path, plan_only=plan_only, **choices)
    for notice in _speaking(next(iter(variants.values()))).notices:
        print(notice.reworded().message, file=sys.stderr)
    return variants


def _speaking(suite: "Suite") -> "Suite":
    set_language(chosen_language() or suite.spec.language)
    return suite


def show_outcome(done: "Run | Comparison", as_json: bool, last: "RunScores | None" = None) -> None:
    """Show a run or a comparison, in the terminal or as JSON, and what has changed since the `last` run."""
    from assay.records.text import printable
    from assay.runs.comparing import Comparison, print_outcome
    from assay.runs.previous import changes_since

    set_places(folder=done.folder)
    if as_json and isinstance(done, Comparison):
        print_json(done.summary())
    elif as_json and not isinstance(done, Comparison):
        worst = [case.id for case in done.cases[:1] if case.status != "passed" and done.verdict != "PASS"]
        steps = [reason.next_step for reason in done.report.reasons if done.verdict == "REVIEW"]
        fallback = command_line("show", done.folder, *worst) if worst else command_line("verify", done.folder)
        print_json(done.report, steps if any(map(suggested_command, steps)) else [fallback])
    else:
        from assay.report.terminal import make_console

        print_outcome(make_console(), done)
        for line in changes_since(last, done) if last and not isinstance(done, Comparison) else ():
            print(printable(line))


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


def show_error(problem: str, error: BaseException | None = None) -> None:
    """Show the error that ends a command."""
    from assay.records.text import printable

    note_error(with_places(problem), error)
    print(t("Error: {problem}", problem=printable(with_places(problem))), file=sys.stderr)


def show_page(result: object, page: "Page", as_json: bool = False, html: Path | None = None) -> None:
    """Show the page in the terminal, or else the result as JSON. With `html`, also save the page."""
    if html:
        from assay.report.page import write_page

        write_page(html, page)
    if as_json:
        rows = (
            cell for section in page.sections for row in section.rows[-20:] for cell in row if isinstance(cell, str)
        )
        commands = (f"  {row[1]}" for section in page.sections for row in section.rows[-1:] if row and row[0] == "$")
        notes = (note for section in page.sections for note in section.notes)
        print_json(result, [*commands, page.sentence, *notes, *page.notes, *rows])
    else:
        from assay.report.terminal import make_console, print_page

        print_page(make_console(), page)


def speak_as_the_run(folder: Path) -> None:
    """Use the language that a run was made in, unless another was asked for."""
    from assay.runs.record import read_report

    set_places(folder=folder)
    with suppress(InputError):
        meta = read_report(folder)[1]
        set_language(chosen_language() or meta.language)
        if meta.suite_file and (folder / meta.suite_file).exists():
            set_places(suite=Path(relative((folder / meta.suite_file).resolve(), Path())))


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
