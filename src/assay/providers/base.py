"""What every provider takes and gives, and what a call may cost."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from assay.records.masking import masked
from assay.records.results import Reply
from assay.records.rows import Message, Usage
from assay.records.text import estimate_tokens

OutputMode = Literal["json_schema", "json_object", "text"]
Positive = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]

# OpenAI and Anthropic both charge a quarter more for input that is written to their cache.
_CACHE_WRITE_SURCHARGE = 0.25


class Price(Struct, frozen=True):
    """What a million tokens cost, in any one currency."""

    input: Amount
    output: Amount
    cached_input: Amount | None = None
    cache_write: Amount | UnsetType = UNSET
    """Unset, it is left out when a suite is saved, so that the digests of earlier runs hold."""

    def cost(self, usage: Usage | None) -> float | None:
        """Return what these tokens cost, or None if they are not free and were not counted."""
        if not (self.input or self.output):
            return 0.0
        if usage is None or usage.input_tokens is None or usage.output_tokens is None:
            return None
        cached = 0 if self.cached_input is None else min(usage.cached_tokens or 0, usage.input_tokens)
        written = usage.cache_write_tokens or 0
        surcharge = written * _CACHE_WRITE_SURCHARGE if self.cache_write is UNSET else -written
        fresh = (usage.input_tokens - cached + surcharge) * self.input + usage.output_tokens * self.output
        return (fresh + cached * (self.cached_input or 0) + written * (self.cache_write or 0)) / 1e6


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
    timeout: Annotated[float, Meta(gt=0)] = 600.0
    retries: Annotated[int, Meta(ge=0, le=20)] = 4
    price: Price | None = None
    api: Literal["chat", "responses"] | None = None
    """Which of OpenAI's two APIs to call. By default it is chat, unless the model needs the other."""
    headers: dict[str, str] = {}
    region: str | None = None
    project: str | None = None


class Request(Struct, frozen=True):
    """One call to a model. `system` is the same for every case and comes first, so that providers can cache it."""

    system: str
    user: str
    schema: dict[str, Any] | None = None
    repeat: int = 0
    case_id: str = ""
    view: str = "candidate"
    """`candidate` or `baseline`; for a pair, `candidate_first` or `baseline_first`. No model ever sees it."""
    answer: str | None = None
    messages: tuple[Message, ...] = ()
    """A whole chat, sent in place of `system` and `user`."""
    tools: tuple[dict[str, Any], ...] = ()

    @property
    def chat(self) -> tuple[Message, ...]:
        system = (Message("system", self.system),) if self.system else ()
        return self.messages or (*system, Message("user", self.user))

    @property
    def prompt(self) -> str:
        if self.messages:
            return "\n\n".join(message.content for message in self.messages)
        return f"{self.system}\n\n{self.user}" if self.system else self.user


class ToolReply(Reply, frozen=True):
    """A reply in which the model asks for tools, each as `{name, arguments}`."""

    tool_calls: tuple[dict[str, Any], ...] = ()


class Provider(ABC):
    cacheable = True
    computes = False
    """Whether it works on this machine's processor, so that a cluster may build it again and run it."""
    has_replied = False
    """Whether the store holds a reply to these settings, which shows that they work."""
    refused_temperature = False
    """Whether the model turned down the suite's temperature, and has been called without it."""
    default_input_tokens = 100_000

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        self.spec = spec

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Make one call. If it fails, return a Reply with a `problem`; raise AssayError only to stop the whole run."""

    def identity(self) -> dict[str, Any]:
        """Return everything that could change a reply, except the address and any key. Certificates bind this."""
        spec = self.spec
        fields = ("provider", "name", "api_version", "temperature", "max_tokens", "output_mode", "parameters")
        return masked({name: value for name in fields if (value := getattr(spec, name)) not in (None, {})})

    def depends_on(self) -> dict[str, str]:
        """Return the digest of each file, variable and value that replies have rested on so far."""
        return {}

    def prompt_tokens(self, request: Request) -> int:
        """Estimate the tokens that one call for this request sends."""
        return estimate_tokens(request.prompt)

    def most_usage(self, request: Request) -> Usage:
        """Return the most tokens that this request could be billed for, leaving retries aside."""
        return Usage(LONGEST_PROMPT, self.spec.max_tokens or LONGEST_REPLY)

    def source(self) -> str | None:
        """Say where replies come from. The cache tells sources apart, though a certificate does not."""
        return self.spec.base_url

    def prepare(self) -> None:  # noqa: B027
        """Raise InputError if no call could work, before any other provider has spent money."""

    async def close(self) -> None:  # noqa: B027
        """Release connections. The provider may be used again, in another event loop."""


LONGEST_PROMPT = 1_000_000
LONGEST_REPLY = 131_072
"""Where nothing limits a call, it is taken to use at most this many tokens."""

Meter = Callable[[Usage | None, bool], Awaitable[None]]
meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


async def before_next_call(usage: Usage | None, *, retrying: bool) -> None:
    """Report a paid reply that another call will follow: a retry, or a conversation's next turn.

    This waits while the cost cap has no room for that call, and raises AssayError once the cap is reached.
    """
    report = meter.get()
    if report:
        await report(usage, retrying)
