"""Checks on the shape of an answer."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from assay.checks.registry import Check, Returned, failed, unknown
from assay.checks.values import ABSENT, at_path, parse_json, strings_in
from assay.files.document import Document
from assay.records.digests import digest
from assay.records.errors import suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.records.text.numbers import by_value, sole_number

_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
_SUBSCHEMAS = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "items", "prefixItems", "additionalItems", "contains"),
    *("additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties", "contentSchema"),
}
_CONSTRAINTS = {
    *_SCHEMAS_BY_NAME,
    *_SUBSCHEMAS,
    *("type", "enum", "const", "required", "dependentRequired", "pattern", "format", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"),
    *("minContains", "maxContains", "minProperties", "maxProperties", "$ref", "$dynamicRef", "$recursiveRef"),
}
# The last of these come from OpenAPI.
_ANNOTATIONS = {
    *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary", "$comment", "title"),
    *("description", "default", "examples", "deprecated", "readOnly", "writeOnly", "contentEncoding"),
    *("contentMediaType", "example", "nullable", "discriminator", "externalDocs", "xml", "components"),
}
_MAY_BACKTRACK = lazy_pattern(r"\(\?[=!<>]|\\[1-9kbB]")


def json(*, required: tuple[str, ...] = ()) -> Check:
    """The answer is JSON. With `required`, it is an object that has these fields, none of them null."""
    not_json = failed(phrase("not valid JSON"))

    def scorer(case: Case, prediction: Prediction) -> Returned:
        value = parse_json(prediction.answer or "")
        if value is ABSENT:
            return not_json
        missing = required and [path for path in required if (found := at_path(value, path)) is ABSENT or found is None]
        return failed(phrase("missing fields: {names}", names=", ".join(missing))) if missing else True

    return Check(scorer, layer="generation")


def json_schema(*, schema: str | dict[str, Any], folder: Path) -> Check:
    """The answer is JSON that fits `schema`, given inline or as a file."""
    import jsonschema_rs

    def refuse_remote(uri: str) -> Any:
        raise ValueError(t("a schema cannot refer to another address"))

    document = Document.load(folder / schema).data if isinstance(schema, str) else schema
    parts = list(_subschemas(document))
    for part in parts:
        _refuse_unread_keys(part)
    validator = jsonschema_rs.validator_for(document, retriever=refuse_remote, validate_formats=True)
    # A pattern that gives up shows neither a match nor a mismatch, but the validator would count it as one.
    patterns = (pattern for part in parts for pattern in (part.get("pattern"), *part.get("patternProperties", ())))
    risky = [jsonschema_rs.validator_for({"pattern": one}) for one in patterns if one and _MAY_BACKTRACK.search(one)]

    def scorer(case: Case, prediction: Prediction) -> Returned:
        value = parse_json(prediction.answer or "")
        if value is ABSENT:
            return failed(phrase("not valid JSON"))
        for error in (error for one in risky for text in strings_in(value) for error in one.iter_errors(text)):
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
                return unknown(Unknown.CHECK_ERROR, shorten(error.message, 200))
        if not validator.is_valid(value):
            return failed(shorten(next(iter(validator.iter_errors(value))).message, 200))
        return True

    return Check(scorer, digest=digest(document), layer="generation")


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    """Yield a schema and every schema inside it."""
    if isinstance(schema, list):
        for item in schema:
            yield from _subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                yield from _subschemas([*value.values()])
            elif key in _SUBSCHEMAS:
                yield from _subschemas(value)


def _refuse_unread_keys(schema: dict[str, Any]) -> None:
    """JSON Schema ignores a key that it does not know, so a typo or a wrapper would let every answer through."""
    for key, value in schema.items():
        if key in _CONSTRAINTS or key in _ANNOTATIONS or str(key).startswith("x-"):
            continue
        misspelt = get_close_matches(str(key), _CONSTRAINTS, cutoff=0.75)
        holds_schema = isinstance(value, dict) and _CONSTRAINTS & value.keys()
        if misspelt or holds_schema or not _CONSTRAINTS & schema.keys():
            hint = suggestion(str(key), _CONSTRAINTS) if misspelt else t("Start a key of your own with 'x-'.")
            raise ValueError(
                t("'{name}' is not a JSON Schema keyword, so it would check nothing. {hint}", name=key, hint=hint)
            )


def one_of(*, values: tuple[str, ...]) -> Check:
    """The answer is one of `values`."""
    allowed = {by_value(value) for value in values}
    if not allowed:
        raise ValueError(t("there is nothing to look for"))
    other = failed(phrase("not one of: {names}", names=", ".join(values)))
    return Check(lambda case, prediction: by_value(prediction.answer or "") in allowed or other, layer="generation")


def number(*, at_least: float = float("-inf"), at_most: float = float("inf")) -> Check:
    """The answer is a number from `at_least` to `at_most`."""
    if at_least > at_most:
        raise ValueError(t("at_least is above at_most"))

    def scorer(case: Case, prediction: Prediction) -> Returned:
        value = sole_number(prediction.answer or "")
        if value is None:
            return failed(phrase("'{value}' is not a number", value=shorten(prediction.answer or "")))
        if at_least <= float(value) <= at_most:
            return True
        return failed(phrase("{value} is out of range", value=shorten(prediction.answer or "")))

    return Check(scorer, layer="generation")


CHECKS = (json, json_schema, one_of, number)
