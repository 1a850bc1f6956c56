"""A row of a CSV file or a workbook as a promptfoo test."""

import csv
import re
from collections.abc import Collection
from typing import Any

from assay.files import cells
from assay.files.tables import Row, column_key
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.importers.promptfoo.stray_keys import ASSERTION_TYPES
from assay.suite.importers.promptfoo.templates import js_text

SPECIAL_COLUMNS = (
    "__expected", *(f"__expected{number}" for number in range(1, 10)),
    "__description", "__metric", "__threshold", "__prefix", "__suffix", "__providerOutput",
)  # fmt:skip
# Without the names that Assay cannot run, `meteor: x` would quietly become a check that the answer equals that text.
_EXPECTED = re.compile(
    rf"((?:not-)?(?:{ASSERTION_TYPES})|grade(?=:)|fn(?=:)|eval(?=:))(?:\(([\d.]+)\))?(?::(.*))?", re.S
)
_OTHER_NAMES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_COLUMN_THRESHOLD = re.compile(r"__config:(__expected\d*):threshold")


def split_list(text: str) -> list[str]:
    """Split a text at the commas that are outside quotation marks."""
    items = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    return [item.strip() for item in items if item.strip()]


def row_as_test(row: Row, variables: Collection[str]) -> dict[str, Any]:
    """Turn a row into a test. A blank cell is an empty variable, and a column `Question` fills `question`."""
    spellings = {column_key(name): name for name in (*variables, *SPECIAL_COLUMNS)}
    row = {name if name in variables else spellings.get(column_key(name), name): cell for name, cell in row.items()}
    test: dict[str, Any] = {"vars": {}, "options": {}, "metadata": {}}
    assertions: dict[str, dict[str, Any]] = {}
    thresholds = {}
    for column, given in row.items():
        cell = js_text(given)
        if not column.startswith("__"):
            if column.startswith("_expected"):
                raise InputError(t("The column '{name}' is not supported.", name=column))
            test["vars"][column] = cell
        elif not cell:
            continue
        elif column.startswith("__expected"):
            assertions[column] = _assertion(cell.strip())
        elif column in ("__description", "__providerOutput"):
            test[column[2:]] = cell
        elif column in ("__prefix", "__suffix"):
            test["options"][column[2:]] = cell
        elif column == "__threshold":
            test["threshold"] = _number(cell)
        elif column.startswith("__metadata:"):
            name = column.removeprefix("__metadata:")
            test["metadata"][name.removesuffix("[]")] = split_list(cell) if name.endswith("[]") else cell.strip()
        elif found := _COLUMN_THRESHOLD.fullmatch(column):
            thresholds[found[1]] = _number(cell)
        elif column != "__metric":
            raise InputError(t("The column '{name}' is not supported.", name=column))
    for column in thresholds.keys() & assertions.keys():
        assertions[column]["threshold"] = thresholds[column]
    return test | {"assert": [assertion | {"metric": row.get("__metric")} for assertion in assertions.values()]}


def _number(cell: str) -> float | None:
    try:
        return cells.number(cell)
    except ValueError as error:
        raise InputError(str(error)) from None


def _assertion(cell: str) -> dict[str, Any]:
    if re.fullmatch(r"file://.*\.(?:py|[cm]?[jt]s)(?::\w+)?", cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (found := _EXPECTED.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = found.groups()
    return {"type": _OTHER_NAMES.get(kind, kind), "value": value and value.strip(), "threshold": threshold}
