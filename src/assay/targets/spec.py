"""A candidate or a baseline as a suite describes it."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from assay.files.shapes import Table
from assay.providers.base import ModelSpec, Price
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Message

_LIVE = ("model", "http", "python", "command")
KINDS = ("predictions", "column", *_LIVE)
_OPAQUE = ("http", "python", "command")
_BELONGS_WITH = {
    "columns": ("predictions", "column"),
    "sheet": ("predictions", "column"),
    "encoding": ("predictions",),
    "prompt": ("model",),
    "system": ("model",),
    "tools": ("model",),
    "stdin": ("command",),
    "parameters": ("python",),
    "response": _OPAQUE,
    "watch": _OPAQUE,
    "timeout": _OPAQUE,
    "concurrency": _LIVE,
}


class TextFile(Struct, frozen=True):
    file: str


class HttpSpec(Struct, frozen=True, omit_defaults=True):
    url: str
    method: Literal["POST", "GET", "PUT", "PATCH"] = "POST"
    headers: dict[str, str] = {}
    body: Any = None
    stream: bool = False
    stream_end: Annotated[str, Meta(min_length=1)] = "[DONE]"
    """The data or the name of the event that ends a whole stream; `close` if the service sends none."""
    retries: Annotated[int, Meta(ge=0, le=20)] = 2


class SimulatedUserSpec(Struct, frozen=True, omit_defaults=True):
    """The model that plays the customer in each case that has a `goal`."""

    model: ModelSpec
    max_turns: Annotated[int, Meta(ge=1, le=200)] = 10
    """The most replies that the agent may give in one conversation."""
    instructions: str = ""
    """What every customer is also told, such as the kind of shop that they are writing to."""


class TargetSpec(Struct, frozen=True, omit_defaults=True):
    predictions: str | None = None
    column: str | None = None
    """The data set's own column that holds the answers."""
    columns: dict[str, str] = {}
    sheet: str | None = None
    encoding: str | None = None
    generator: str | None = None
    """The id of the model that wrote the answers."""
    price: Price | None = None
    model: ModelSpec | None = None
    prompt: str | TextFile | tuple[Message, ...] | None = None
    system: str | TextFile | None = None
    tools: tuple[dict[str, Any], ...] = ()
    http: str | HttpSpec | None = None
    python: str | None = None
    parameters: dict[str, Any] = {}
    """Keyword arguments that the function gets with every case."""
    command: str | tuple[str, ...] | None = None
    stdin: Any = None
    response: dict[str, str] = {}
    version: str | None = None
    watch: tuple[str, ...] = ()
    timeout: Annotated[float, Meta(gt=0)] = 120.0
    concurrency: Annotated[int, Meta(ge=1, le=4096)] | None = None

    @property
    def live(self) -> bool:
        return self.predictions is None and self.column is None

    def validate(self) -> None:
        kinds = [kind for kind in KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise InputError(t("Give exactly one of 'predictions', 'column', 'model', 'http', 'python' and 'command'."))
        for key, allowed in _BELONGS_WITH.items():
            if getattr(self, key) != getattr(TargetSpec(), key) and kinds[0] not in allowed:
                raise InputError(t("'{key}' does not go with '{kind}'.", key=key, kind=kinds[0]))

    def table(self, folder: Path, dataset: Table) -> Table:
        """Return the table of saved predictions. In the data set's own file, its id column joins them to the cases."""
        columns = self.columns | ({"answer": self.column} if self.column else {})
        path = folder / self.predictions if self.predictions else dataset.path
        if path.resolve() != dataset.path.resolve() or self.sheet not in (None, dataset.sheet):
            return Table(path, columns, self.sheet, self.encoding)
        keys = {name: column for name, column in dataset.columns.items() if name in ("id", "input")}
        return Table(dataset.path, keys | columns, dataset.sheet, dataset.encoding, rows=dataset.rows)
