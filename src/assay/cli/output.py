"""What commands share in showing their work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from assay.cli.pages import print_json as print_json
from assay.records.messages import chosen_language, set_language
from assay.suite import Suite
from assay.suite.sources import PromptfooChoices, load_variants, suite_from

if TYPE_CHECKING:
    from assay.runs.comparing import Comparison
    from assay.runs.folder import Run

_SECONDS_BETWEEN_LOG_LINES = 10


def open_suite(path: Path, grader: str | None = None) -> Suite:
    """Load a suite, and from here on speak its language unless another was asked for."""
    return _speaking(suite_from(path, grader))


def open_variants(path: Path, **choices: Unpack[PromptfooChoices]) -> dict[str, Suite]:
    """Whatever in a config has no effect is said now, before anything is spent."""
    variants = load_variants(path, **choices)
    for notice in _speaking(next(iter(variants.values()))).notices:
        print(notice.message, file=sys.stderr)
    return variants


def _speaking(suite: Suite) -> Suite:
    set_language(chosen_language() or suite.spec.language)
    return suite


def show_outcome(done: "Run | Comparison", as_json: bool) -> None:
    from assay.report.terminal import make_console
    from assay.runs.comparing import Comparison, print_outcome

    if as_json:
        print_json(done.summary() if isinstance(done, Comparison) else done.report)
    else:
        print_outcome(make_console(), done)


@contextmanager
def showing_progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, and an occasional line in a log."""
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
