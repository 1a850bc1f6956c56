"""A suite as a pytest test, which passes only on PASS.

pytest imports this at every start, so the rest of Assay is imported only when a suite runs. A suite may spend money,
so none is collected unless it is named: with `--assay`, in `assay_suites`, or by a test.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from assay.runs.comparing import Comparison
    from assay.runs.folder import Run

_VERDICTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay")
    group.addoption("--assay", action="append", default=[], metavar="SUITE", help="Run this Assay suite as a test.")
    group.addoption("--assay-allow-uncertified", action="store_true", help="Take uncertified judges at their word.")
    parser.addini("assay_suites", "Assay suites to run as tests, when no test is named.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "assay: runs an Assay suite, and so may call models")
    config.stash[_VERDICTS] = []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, config: pytest.Config, items: list[pytest.Item]) -> None:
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
    if lines := config.stash[_VERDICTS]:
        terminalreporter.section("assay")
        for line in lines:
            terminalreporter.line(line)


class SuiteItem(pytest.Item):
    def runtest(self) -> None:
        _gate(self, self.path, {})

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"assay: {self.name}"


@pytest.fixture
def assay_gate(request: pytest.FixtureRequest) -> "Callable[..., Run | Comparison]":
    """`assay_gate(suite, **options)` runs a suite, named from the test's folder, and fails unless PASS."""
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
    runs = done.runs.values() if isinstance(done, Comparison) else [done]
    stamp = f" {t('UNCERTIFIED')}" if any(run.report.uncertified for run in runs) else ""
    item.user_properties.append(("assay_verdict", done.verdict + stamp))
    item.config.stash[_VERDICTS].append(f"{done.verdict}{stamp} {item.nodeid} {done.folder}")
    if done.verdict != "PASS":
        console = Console(width=120, color_system=None, markup=False, emoji=False, highlight=False)
        with console.capture() as screen:
            print_outcome(console, done)
        pytest.fail(screen.get().strip(), pytrace=False)
    return done
