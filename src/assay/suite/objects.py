"""A suite's keys given in Python, with functions and rows where a file would name them.

Each function and each set of rows is replaced by a label, so that the rest is checked, stored and verified like a file.
"""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.files import cells
from assay.files.document import Document, Keys
from assay.files.inputs import CANDIDATE
from assay.files.memory import fields_of, items_of, plain_value
from assay.files.shapes import KEY, RowReader, Table, id_from_input
from assay.files.user_code.functions import IN_MEMORY, name_of
from assay.records.errors import NO_FILE
from assay.records.messages import t
from assay.targets.spec import KINDS, TargetSpec


class ObjectDocument(Document):
    """A suite made in Python. Its folder is the current one, where its rubrics and certificates are looked for."""

    def __init__(self, keys: Mapping[str, Any]) -> None:
        super().__init__({"name": Path.cwd().name}, Path.cwd() / NO_FILE)
        self.functions: dict[str, Callable[..., Any]] = {}
        self.tables: dict[str, Table] = {}
        cases = keys.get("dataset")
        self._cases = cases.get("path") if isinstance(cases, Mapping) else cases
        # The cases come first, since a list of answers takes their ids.
        for key in sorted((key for key in keys if keys[key] is not None), key=lambda key: key != "dataset"):
            value = keys[key]
            if key in ("dataset", "evidence"):
                value = self._table(value, "cases" if key == "dataset" else key)
            elif key in ("candidate", "baseline"):
                value = self._target(value, key)
            elif key == "metrics":
                value = {name: self._metric(name, one) for name, one in self._by_name(value).items()}
            elif key == "judges" and isinstance(value, Mapping):
                value = {name: _with_models(one) for name, one in value.items()}
            elif key == "simulated_user":
                value = _with_models({"model": value} if callable(value) else value)
            self.data[key] = self._plain(value, (key,))

    def _plain(self, value: Any, at: Keys) -> Any:
        if callable(value):
            label = f"{IN_MEMORY}:{name_of(value)}"
            while self.functions.setdefault(label, value) is not value:
                label += "'"
            return label
        if len(at) < cells.MAX_NESTING and isinstance(value, Mapping):
            return {str(key): self._plain(item, (*at, key)) for key, item in value.items()}
        if len(at) < cells.MAX_NESTING and isinstance(value, list | tuple):
            return [self._plain(item, (*at, index)) for index, item in enumerate(value)]
        try:
            return plain_value(value)
        except ValueError as error:
            raise self.error(str(error), at[:4]) from None

    def _table(self, given: Any, name: str) -> Any:
        if isinstance(given, Mapping) and "path" in given:
            return {**given, "path": self._table(given["path"], name)}
        if isinstance(given, str | os.PathLike):
            return os.fspath(given)
        items = items_of(given, Path(f"<{name}>"))
        return self._hold(name, ({"input": item} if isinstance(item, str) else item for item in items))

    def _hold(self, name: str, rows: Any) -> str:
        table = Table.of(rows, name)
        self.tables[str(table.path)] = table
        return str(table.path)

    def _target(self, given: Any, side: str) -> Any:
        if callable(given):
            return {"python": given}
        given = _aligned(given, self._cases)
        if isinstance(given, str) and not Path(given).suffix and not os.path.exists(given):
            problem = t("There is no such file. For a column of the cases, give {keys}.", keys={"column": given})
            raise self.error(problem, (side,))
        if isinstance(given, str | os.PathLike):
            return os.path.join(given, CANDIDATE) if os.path.isdir(given) else os.fspath(given)
        if isinstance(given, Mapping) and self._describes_a_target(given):
            saved = {"predictions": self._target(given["predictions"], side)} if "predictions" in given else {}
            return {**given, **saved}
        if isinstance(given, Mapping):
            ids = set(self._ids())
            # Cases without ids are known by their questions.
            keys = (key if key in ids else id_from_input(key) for key in map(cells.name, map(plain_value, given)))
            return self._hold(side, map(_answer_row, keys, given.values()))
        items = list(items_of(given, Path(f"<{side}>")))
        if any(fields_of(item) is not None for item in items):
            return self._hold(side, items)
        in_order = self._ids()
        if len(items) != len(in_order):
            problem = t(
                "Answers: {answers}. Cases: {cases}. Give one answer for each case, or give them by id.",
                answers=len(items),
                cases=len(in_order),
            )
            raise self.error(problem, (side,))
        return self._hold(side, map(_answer_row, in_order, items))

    def _describes_a_target(self, given: Mapping[str, Any]) -> bool:
        """Tell a target's keys from answers by id, of which one may be called `model` or `http`."""
        others = given.keys() - TargetSpec.__struct_fields__
        return bool(given.keys() & KINDS) and not (others and others & set(self._ids()))

    def _ids(self) -> list[str]:
        """List the ids of the cases in the order in which they were given."""
        if "dataset" not in self.data:
            raise self.error(t("The suite has no '{key}'.", key="dataset"))
        given = self.data["dataset"]
        spec = given if isinstance(given, dict) else {"path": given}
        named = {name: column for name, column in KEY.by_field(spec.get("columns", {})).items() if name in KEY.fields}
        held = self.tables.get(spec["path"])
        table = Table(
            Path(spec["path"]), named, spec.get("sheet"), spec.get("encoding"), rows=held.rows if held else None
        )
        return [row["id"] for _, row in RowReader(replace(KEY, required=("id",)), table)]

    def _by_name(self, metrics: Any) -> Mapping[str, Any]:
        """Name each function or built-in check of a list after itself."""
        if isinstance(metrics, Mapping):
            return metrics
        listed = list(metrics) if isinstance(metrics, list | tuple) else [metrics]
        named = {name_of(one): one for one in listed if callable(one) or isinstance(one, str)}
        if len(named) < len(listed):
            problem = t("Give each metric its own name, as in {example}.", example='{"cites": {"check": cites}}')
            raise self.error(problem, ("metrics",))
        return named

    def _metric(self, name: str, given: Any) -> Any:
        keys = {"check": given} if callable(given) or isinstance(given, str) else given
        if not (isinstance(keys, Mapping) and callable(keys.get("check"))):
            return keys
        try:
            inspect.signature(keys["check"]).bind("case", "prediction")
        except (TypeError, ValueError):
            raise self.error(
                t("A check takes two arguments: the case and the prediction."), ("metrics", name)
            ) from None
        return {**keys, "check": "python", "function": keys["check"]}


def _aligned(answers: Any, cases: Any) -> Any:
    """Join a pandas Series by its index where that means something: the cases' own labels, or their ids."""
    if not hasattr(answers, "to_frame") or not hasattr(answers, "index"):
        return answers
    index = answers.index
    if hasattr(cases, "itertuples") and not index.has_duplicates and cases.index.isin(index).all():
        return answers.reindex(cases.index)
    labelled = index.name is not None or index.dtype.kind not in "iu"
    return answers.to_dict() if labelled and not index.has_duplicates else answers


def _with_models(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    keys = dict(given)
    if callable(keys.get("model")):
        keys["model"] = {"python": keys["model"]}
    if isinstance(keys.get("panel"), list | tuple):
        keys["panel"] = [{"python": one} if callable(one) else one for one in keys["panel"]]
    return keys


def _answer_row(case_id: str, answer: Any) -> dict[str, Any]:
    return {**(fields_of(answer) or {"answer": answer}), "id": case_id}
