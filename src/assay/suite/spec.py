"""The keys of a suite file, and the JSON Schema that is derived from them."""

import inspect
import json
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from assay.checks.registry import check_names, find_check, options_type
from assay.judges import JudgeSpec
from assay.judges.certificates.model import Admission
from assay.records.messages import Language
from assay.records.policy import Aspect, Basis, Layer, Mode, Weights
from assay.targets import TargetSpec
from assay.targets.spec import SimulatedUserSpec

Where = dict[str, bool | str | tuple[str, ...] | None]


class TableSpec(Struct, frozen=True, omit_defaults=True):
    path: str
    columns: dict[str, str] = {}
    sheet: str | None = None
    encoding: str | None = None


class Limits(Struct, frozen=True, omit_defaults=True):
    min: float | None = None
    max: float | None = None
    max_drop: float | None = None


class MetricSpec(Limits, frozen=True, omit_defaults=True):
    """Any other key of a metric is an option of its check."""

    check: str | None = None
    judge: str | None = None
    field: str | None = None
    where: Where = {}
    after: tuple[str, ...] = ()
    hard: bool = False
    basis: Basis = "interval"
    layer: Layer | None = None
    aspect: Aspect | None = None
    slices: dict[str, dict[str, Limits]] = {}


class ProfileLimits(Struct, frozen=True, omit_defaults=True):
    """What a profile asks of one metric. A key replaces the metric's own, and null removes it."""

    min: float | UnsetType | None = UNSET
    max: float | UnsetType | None = UNSET
    max_drop: float | UnsetType | None = UNSET
    basis: Basis | UnsetType = UNSET


class ProfileSpec(Struct, frozen=True, omit_defaults=True):
    """A tier of the suite. Profiles are listed from the lowest tier to the highest."""

    metrics: tuple[str, ...] | None = None
    where: Where = {}
    judge_all: bool = False
    basis: Literal["interval", "screen"] | None = None
    """The basis of every metric that is not a checklist."""
    thresholds: dict[str, ProfileLimits] = {}


class SuiteSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    name: str | None = None
    language: Language | None = None
    dataset: str | TableSpec | None = None
    evidence: str | TableSpec | None = None
    candidate: str | TargetSpec | None = None
    baseline: str | TargetSpec | None = None
    simulated_user: SimulatedUserSpec | None = None
    concurrency: Annotated[int, Meta(ge=1, le=4096)] = 32
    repeats: Annotated[int, Meta(ge=1, le=1000)] = 1
    mode: Mode | None = None
    slices: tuple[str, ...] = ()
    weights: Weights = "group"
    variables: tuple[str, ...] = ()
    explain_regressions: bool = False
    judges: dict[str, JudgeSpec] = {}
    metrics: dict[str, dict[str, Any]] = {}
    admission: Admission = Admission()
    profiles: dict[str, ProfileSpec] = {}


def suite_schema() -> dict[str, Any]:
    """Return the JSON Schema that editors use to check a suite file."""
    factories = {name: factory for name in check_names() if (factory := find_check(name))}
    kinds = [SuiteSpec, MetricSpec, *map(options_type, factories.values())]
    references, definitions = msgspec.json.schema_components(kinds)
    suite, metric, *checks = (definitions.pop(reference["$ref"].rpartition("/")[2]) for reference in references)
    metric["properties"]["check"] = {"enum": sorted(factories)}
    metric["allOf"] = [
        {
            "if": {"properties": {"check": {"const": name}}, "required": ["check"]},
            "then": {
                "description": inspect.getdoc(factory) or "",
                "properties": options["properties"],
                "required": options["required"],
            },
        }
        for (name, factory), options in zip(factories.items(), checks, strict=True)
    ]
    suite["properties"]["metrics"] = {
        "type": "object",
        "additionalProperties": metric | {"unevaluatedProperties": False},
    }
    suite["properties"]["promptfoo"] = {"type": ["string", "object"]}
    for closed in (suite, *definitions.values()):
        closed.setdefault("additionalProperties", False)
    text = msgspec.json.encode(
        {"$schema": "https://json-schema.org/draft/2020-12/schema", **suite, "$defs": definitions}
    )
    # A suite may leave a number unquoted where text is meant.
    schema: dict[str, Any] = json.loads(re.sub(rb'"type":"string"', rb'"type":["string","number"]', text))
    return schema
