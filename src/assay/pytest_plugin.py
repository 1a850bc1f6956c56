"""A suite as a pytest test, which passes only on PASS.

pytest imports this at every start, so the rest of Assay is imported only when a suite runs. A suite may spend money,
so none is collected unless it is named: with `--assay`, in `assay_suites`, or by a test.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from assay.report.cases import CaseView
    from assay.runs.comparing import Comparison
    from assay.runs.run import Run

_VERDICTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add Assay's options to pytest."""
    group = parser.getgroup("assay")
    group.addoption("--assay", action="append", default=[], metavar="SUITE", help="Run this Assay suite as a test.")
    group.addoption("--assay-allow-uncertified", action="store_true", help="Take uncertified judges at their word.")
    group.addoption("--assay-cases", action="store_true", help="Show each failing case as a test of its own.")
    parser.addini("assay_suites", "Assay suites to run as tests, when no test is named.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    """Register the `assay` marker."""
    config.addinivalue_line("markers", "assay: runs an Assay suite, and so may call models")
    config.stash[_VERDICTS] = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
    """Add a test for each suite that was named, and mark every test that runs one."""
    named = [config.invocation_params.dir / path for path in config.getoption("--assay")]
    usual = [] if config.args_source is config.ArgsSource.ARGS else config.getini("assay_suites")
    for path in dict.fromkeys(path.resolve() for path in (*usual, *named)):
        name = (path.relative_to(config.rootpath) if path.is_relative_to(config.rootpath) else path).as_posix()
        items.append(SuiteItem.from_parent(session, name=name, nodeid=f"{name}::assay", path=path))
        session.ihook.pytest_itemcollected(item=items[-1])
    for item in items:
        if isinstance(item, SuiteItem) or "assay_gate" in getattr(item, "fixturenames", ()):
            item.add_marker("assay")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """List each suite's verdict and folder after the tests."""
    if lines := config.stash[_VERDICTS]:
        terminalreporter.section("assay")
        for line in lines:
            terminalreporter.line(line)


class SuiteItem(pytest.Item):
    def runtest(self) -> None:
        _gate(self, self.path, {})

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"assay: {self.name}"


class CaseItem(SuiteItem):
    """A case that did not pass. It is an expected failure if its suite passed, so that only the verdict decides."""

    def __init__(self, *, case: "CaseView", tolerated: bool, **options: Any) -> None:
        super().__init__(**options)
        self.case, self.tolerated = case, tolerated

    def runtest(self) -> None:
        from assay.records.messages import t
        from assay.records.text import printable
        from assay.report.statuses import status_names

        case = self.case
        lines = [f"{status_names()[case.status]}: {case.summary}", case.input]
        for title, side in ((t("Candidate"), case.candidate), (t("Baseline"), case.baseline)):
            if side and side.answer is not None and not (case.leaks or side.leaked):
                lines.append(f"{title}: {side.answer}")
        if self.tolerated:
            pytest.xfail(printable(lines[0]))
        pytest.fail("\n".join(map(printable, lines)), pytrace=False)


def _add_failing_cases(item: pytest.Item, run: "Run", variant: str, tolerated: bool) -> None:
    """Add the cases to the end of the session, since they are not known until the suite has run."""
    for case in run.cases:
        if case.in_trouble:
            name = f"{variant}[{ascii(case.id)[1:-1] if not case.id.isprintable() else case.id}]"
            place = {"name": item.name + name, "nodeid": item.nodeid + name, "path": item.path}
            item.session.items.append(CaseItem.from_parent(item.session, case=case, tolerated=tolerated, **place))
            item.session.testscollected += 1


@pytest.fixture
def assay_gate(request: pytest.FixtureRequest) -> "Callable[..., Run | Comparison]":
    """Give a function that runs a suite, named from the test's folder, and fails the test unless it passes."""
    return lambda suite, **options: _gate(request.node, request.path.parent / suite, options)


def _gate(item: pytest.Item, path: Path, options: dict[str, Any]) -> "Run | Comparison":
    from rich.console import Console

    from assay.records.errors import AssayError, without_sudden_exit
    from assay.records.messages import t
    from assay.runs.comparing import Comparison, print_outcome, run_variants
    from assay.suite.sources import load_variants

    options = {"allow_uncertified": item.config.getoption("--assay-allow-uncertified")} | options
    try:
        with without_sudden_exit():
            done = run_variants(load_variants(path, grader=options.pop("grader", None)), **options)
    except AssayError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    runs = done.runs if isinstance(done, Comparison) else {"": done}
    # A worker of pytest-xdist runs only the tests that were collected at the start.
    if item.config.getoption("--assay-cases") and not hasattr(item.config, "workerinput"):
        for label, run in runs.items():
            _add_failing_cases(item, run, label and f"[{label}]", tolerated=done.verdict == "PASS")
    stamp = f" {t('UNCERTIFIED')}" if any(run.report.uncertified for run in runs.values()) else ""
    item.user_properties.append(("assay_verdict", done.verdict + stamp))
    item.config.stash[_VERDICTS].append(f"{done.verdict}{stamp} {item.nodeid} {done.folder}")
    if done.verdict != "PASS":
        console = Console(width=120, color_system=None, markup=False, emoji=False, highlight=False)
        with console.capture() as screen:
            print_outcome(console, done)
        pytest.fail(screen.get().strip(), pytrace=False)
    return done
