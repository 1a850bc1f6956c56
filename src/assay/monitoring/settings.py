"""The keys of monitor.yaml. It stands apart from the suite, so that tuning it changes no release's manifest."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, structs

from assay.checks.derived import Derived
from assay.datasets.cases import paths_of
from assay.datasets.strata import Allocation
from assay.files.document import Document
from assay.judges.certificates.model import Share
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.suite import Metric, Suite
from assay.suite.sources import PathLike
from assay.suite.spec import ProfileSpec

FILE = "monitor.yaml"


class Settings(Struct, frozen=True, kw_only=True):
    logs: tuple[str, ...] = ()
    columns: dict[str, str] = {}
    where: dict[str, Any] = {}
    metrics: tuple[str, ...] | None = None
    sample: Annotated[int, Meta(ge=1, le=20_000)] = 200
    allocation: Allocation = "proportional"
    human_sample: Annotated[int, Meta(ge=0, le=1000)] = 50
    labellers: Annotated[int, Meta(ge=1, le=2)] = 2
    criterion: str | None = None
    """What people are asked about an answer, where the suite has no judge whose rubric they could apply."""
    redact: bool = True
    patterns: dict[str, str] = {}
    wait_hours: Annotated[float, Meta(ge=0, le=240)] = 1.0
    backfill_days: Annotated[int, Meta(ge=1, le=3650)] = 30
    reference_days: Annotated[int, Meta(ge=1, le=90)] = 7
    max_drop: Share = 0.02
    max_unknown: Share = 0.05
    max_mix_shift: Share = 0.10
    max_miss: Share | None = None
    max_false_block: Share | None = None
    false_alarm_rate: Share = 0.05
    webhook_env: str | None = None


def load_settings(suite: Suite, logs: Sequence[PathLike] | None = None) -> Settings:
    """Read monitor.yaml, if there is one. Every key has a default, so `logs` alone is enough."""
    path, settings = suite.folder / FILE, Settings()
    if path.exists():
        document = Document.load(path)
        settings = document.convert(document.data or {}, Settings)
        known = list(watched_metrics(suite, Settings()))
        for name in set(settings.metrics or ()) - set(known):
            problem = t("Unknown metric '{name}'. {hint}", name=name, hint=suggestion(name, known))
            raise document.error(problem, ("metrics",))
    patterns = tuple(glob.escape(str(Path(log).absolute())) for log in logs or ())
    return structs.replace(settings, logs=patterns or settings.logs)


def log_files(suite: Suite, settings: Settings) -> list[Path]:
    """Find the log files. A pattern may match nothing, but a file that is named in full must exist."""
    for name in settings.logs:
        if not glob.has_magic(name) and not (suite.folder / name).is_file():
            raise _no_logs([name])
    found = (
        suite.folder / name
        for pattern in settings.logs
        for name in glob.glob(pattern, root_dir=suite.folder, recursive=True)
    )
    if not (paths := paths_of([path.resolve() for path in found if path.is_file()])):
        raise _no_logs(settings.logs)
    return paths


def _no_logs(patterns: Sequence[str]) -> InputError:
    problem = t(
        "No log file was found at: {patterns}. Name them with --logs, or under 'logs' in monitor.yaml.",
        patterns=", ".join(patterns) or "-",
    )
    return InputError(problem)


def watched_metrics(suite: Suite, settings: Settings) -> dict[str, Metric]:
    """Return the metrics that can score one logged answer, which has no pair and no repeat to compare with."""
    if settings.metrics is not None:
        spec = structs.replace(suite.spec, profiles={"monitor": ProfileSpec(metrics=settings.metrics)})
        suite = replace(suite, spec=spec).with_profile("monitor")
    return {
        name: metric
        for name, metric in suite.metrics.items()
        if not metric.policy.pairwise and not (isinstance(metric.check, Derived) and metric.check.least_repeats > 1)
    }
