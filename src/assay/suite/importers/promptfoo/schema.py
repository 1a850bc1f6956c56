"""The promptfoo keys that Assay runs. Any other key is named as unsupported."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

from assay.providers.base import Amount, Positive, Price


class CamelCase(Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Config(CamelCase, frozen=True):
    description: str | None = None
    prompts: Any = "{{prompt}}"
    providers: Any = None
    targets: Any = None
    tests: Any = None
    default_test: Any = None
    assertion_templates: Any = None
    evaluate_options: Any = None
    output_path: Any = None
    sharing: Any = None
    tags: Any = None
    editor_schema: Any = field(default=None, name="$schema")


class EvaluateOptions(CamelCase, frozen=True):
    max_concurrency: Annotated[int, Meta(ge=1, le=4096)] = 4
    repeat: Annotated[int, Meta(ge=1, le=100)] = 1
    cache: bool = True
    show_progress_bar: bool = True


class PromptEntry(CamelCase, frozen=True):
    id: str | None = None
    raw: str | None = None
    label: str | None = None


class ProviderEntry(CamelCase, frozen=True):
    id: str
    label: str | None = None
    config: dict[str, Any] = {}


class ChatConfig(CamelCase, frozen=True):
    temperature: Amount | None = None
    max_tokens: Positive | None = field(default=None, name="max_tokens")
    max_completion_tokens: Positive | None = field(default=None, name="max_completion_tokens")
    num_predict: Positive | None = field(default=None, name="num_predict")
    api_key: str | None = None
    api_key_envar: str | None = None
    api_base_url: str | None = None
    api_host: str | None = None
    cost: Amount | None = None
    input_cost: Amount | None = None
    output_cost: Amount | None = None
    passthrough: dict[str, Any] = {}


SAMPLING_KEYS = (
    "top_p",
    "top_k",
    "seed",
    "stop",
    "stop_sequences",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "response_format",
)
"""Keys of a chat provider's config that go to the API as they are."""


class HttpConfig(CamelCase, frozen=True):
    url: str | None = None
    method: str | None = None
    headers: dict[str, str] = {}
    query_params: dict[str, str] = {}
    body: Any = None
    transform_response: str | None = None
    response_parser: str | None = None
    max_retries: Annotated[int, Meta(ge=0, le=20)] = 4


class TestEntry(CamelCase, frozen=True):
    description: str | None = None
    vars: Any = None
    assertions: list[Any] = field(default=[], name="assert")
    threshold: float | None = None
    metadata: dict[str, Any] = {}
    options: Any = None
    provider_output: Any = None


class TestOptions(CamelCase, frozen=True):
    provider: Any = None
    prefix: str | None = None
    suffix: str | None = None
    disable_var_expansion: bool | None = None
    disable_default_asserts: bool | None = None


class AssertionEntry(CamelCase, frozen=True):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: Amount = 1.0
    metric: str | None = None
    provider: Any = None
    config: Any = None


class Choices(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is said outside the config: on the command line, or under `promptfoo` in a suite."""

    config: str = "promptfooconfig.yaml"
    grader: str | None = None
    filter_prompts: str | None = None
    filter_providers: str | None = None
    filter_pattern: str | None = None
    repeat: Annotated[int, Meta(ge=1, le=100)] | None = None
    expand_variables: bool = False
    """Fill in a variable that names another variable."""
    prices: dict[str, Price] = {}
    """By model name, for `cost` assertions."""
