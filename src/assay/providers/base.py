"""What every provider takes and gives."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from assay.records.results import Reply

OutputMode = Literal["json_schema", "json_object", "text"]
Positive = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]


class Price(Struct, frozen=True):
    """Per million tokens, in any one currency."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None


class ModelSpec(Struct, frozen=True, omit_defaults=True):
    provider: str | None = None
    python: str | None = None
    recorded: str | None = None
    name: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api_version: str | None = None
    temperature: Amount | None = None
    max_tokens: Positive | None = None
    output_mode: OutputMode | None = None
    parameters: dict[str, Any] = {}
    max_input_tokens: Positive | None = None
    timeout: Annotated[float, Meta(gt=0)] = 120.0
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    price: Price | None = None


class Request(Struct, frozen=True):
    """`system` is the same for every case and comes first, so that providers can cache it."""

    system: str
    user: str
    schema: dict[str, Any] | None = None
    repeat: int = 0
    case_id: str = ""
    view: str = "candidate"
    """`candidate` or `baseline`; for a pair, `candidate_first` or `baseline_first`. No model ever sees it."""
    answer: str | None = None

    @property
    def prompt(self) -> str:
        return f"{self.system}\n\n{self.user}" if self.system else self.user


class Provider(ABC):
    cacheable = True
    default_input_tokens = 100_000

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        self.spec = spec

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """A failure of this one call is a Reply with a `problem`. Raise AssayError to stop the whole run."""

    def identity(self) -> dict[str, Any]:
        """Everything that could change a reply, but for the address. Certificates bind this."""
        spec = self.spec
        fields = ("provider", "name", "api_version", "temperature", "max_tokens", "output_mode", "parameters")
        return {name: value for name in fields if (value := getattr(spec, name)) not in (None, {})}

    def source(self) -> str | None:
        """Where replies come from. The cache tells sources apart, though a certificate does not."""
        return self.spec.base_url

    def prepare(self) -> None:  # noqa: B027
        """Raise InputError if no call could work, before any other provider has spent money."""

    async def close(self) -> None:  # noqa: B027
        """Release connections. The provider may be used again, in another event loop."""
