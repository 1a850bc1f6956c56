"""The JSON Schema of a suite file, derived from the types and checks that read it."""

import inspect
import json
import re
from typing import Any

import msgspec

from assay.checks.registry import check_names, find_check, options_type
from assay.suite.spec import MetricSpec, SuiteSpec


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
