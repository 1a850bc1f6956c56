"""What an error from a model API means. Vendors use one status for different errors, so its words decide."""

import re

from assay.records.lazy_patterns import lazy_pattern


def _any_of(*phrases: str) -> re.Pattern[bytes]:
    return lazy_pattern("|".join(phrases).encode(), re.I)


HOPELESS = _any_of(
    # OpenAI and Anthropic
    "credit.balance",
    "(?:spend|usage).limit",
    "billing_hard_limit",
    # Qwen
    "Arrearage",
    "BillOverdue",
    "BudgetLimitExceeded",
    "CommodityNotPurchased",
    "Free allocated quota exceeded",
    # DeepSeek and Qwen answer an unknown model with 400.
    "supported API model names",
    "model not exist",
    # Gemini answers a bad key with 400, and a spent daily quota with 429.
    "API_KEY_INVALID",
    "location is not supported",
    r'"quotaId":\s*"\w*PerDay',
    # Bedrock
    "model identifier is invalid",
)
"""No later call can succeed either."""
FILTERED = _any_of(
    "content.filter",
    "(?:content|cyber|bio)_policy",
    "invalid_prompt",
    "data_?inspection_?failed",
    "content exists risk",
    # OpenRouter
    "flagged_input",
    "input was flagged",
    "prompt injection patterns",
)
TOO_LONG = _any_of(
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "request too large",
    "prompt is too long",
    "range of input length",
    "input is too long",
    "input token count.{0,40}exceeds",
)
NO_ROOM_FOR_LIMIT = _any_of(
    "'max_completion_tokens' is too large", r"requested [1-9]\d* output tokens", r"[1-9]\d* in the completion"
)
"""vLLM wants room in its context for the longest reply that the request allows."""
ABOUT_OUTPUT_MODE = _any_of(
    "response_format",
    "json_schema",
    "json_object",
    r"output_config(?!\.effort)",
    "structured output",
    "json mode",
    r"text\.format",
    "outputConfig",
    "response_?json_?schema",
    "response_?mime_?type",
)
THINKS_ONLY_IN_A_STREAM = _any_of("enable_thinking must be set to false", "enable_thinking only support stream")
NOT_TAKEN = _any_of(
    "support", "deprecated", "removed", "allowed", "permitted", "accept", "unknown", "unrecognized", "only", "cannot"
)
OUT_OF_RANGE = _any_of("range", "maximum", "less than", "between", "<=")
"""The model takes this setting, but not this value."""
ONLY_ON_RESPONSES = _any_of(
    "v1/responses",
    "Responses API",
    "function tools with reasoning",
    # Azure
    "chatCompletion operation does not work",
    "requested operation is unsupported",
)
