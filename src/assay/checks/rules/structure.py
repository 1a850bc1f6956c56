"""Checks on the shape of an answer."""

from pathlib import Path
from typing import Any

from assay.checks.registry import Check, Score, failed
from assay.checks.values import ABSENT, at_path, parse_json
from assay.files import cells
from assay.files.document import Document
from assay.manifest import digest
from assay.messages import t
from assay.records.rows import Case, Prediction
from assay.text import fold, shorten


def json(*, required: tuple[str, ...] = ()) -> Check:
    """The answer is JSON. With `required`, it is an object that has these fields, none of them null."""
    not_json = failed(t("not valid JSON"))

    def scorer(case: Case, prediction: Prediction) -> Score:
        value = parse_json(prediction.answer or "")
        if value is ABSENT:
            return not_json
        missing = required and [path for path in required if (found := at_path(value, path)) is ABSENT or found is None]
        return failed(t("missing fields: {names}", names=", ".join(missing))) if missing else True

    return Check(scorer, layer="generation")


def json_schema(*, schema: str | dict[str, Any], folder: Path) -> Check:
    """The answer is JSON that fits `schema`, given inline or as a file."""
    import jsonschema_rs

    def refuse_remote(uri: str) -> Any:
        raise ValueError(t("a schema cannot refer to another address"))

    document = Document.load(folder / schema).data if isinstance(schema, str) else schema
    validator = jsonschema_rs.validator_for(document, retriever=refuse_remote)

    def scorer(case: Case, prediction: Prediction) -> Score:
        value = parse_json(prediction.answer or "")
        if value is ABSENT:
            return failed(t("not valid JSON"))
        return validator.is_valid(value) or failed(shorten(next(iter(validator.iter_errors(value))).message, 200))

    return Check(scorer, digest=digest(document), layer="generation")


def one_of(*, values: tuple[str, ...]) -> Check:
    """The answer is one of `values`."""
    allowed = {fold(value) for value in values}
    if not allowed:
        raise ValueError(t("there is nothing to look for"))
    other = failed(t("not one of: {names}", names=", ".join(values)))
    return Check(lambda case, prediction: fold(prediction.answer or "") in allowed or other, layer="generation")


def number(*, at_least: float = float("-inf"), at_most: float = float("inf")) -> Check:
    """The answer is a number from `at_least` to `at_most`."""
    if at_least > at_most:
        raise ValueError(t("at_least is above at_most"))

    def scorer(case: Case, prediction: Prediction) -> Score:
        try:
            value = cells.number(prediction.answer)
        except ValueError as error:
            return failed(str(error))
        if value is not None and at_least <= value <= at_most:
            return True
        return failed(t("{value} is out of range", value=shorten(prediction.answer or "")))

    return Check(scorer, layer="generation")


CHECKS = (json, json_schema, one_of, number)
