"""Why a model stopped writing, in the words of each API."""

from assay.records.results import Unknown

INTERRUPTED = ("insufficient_system_resource", "aborted", "abort")
"""The server gave up for its own reasons, so the same call may well succeed."""

CUT_SHORT = {
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "truncated"),
        Unknown.TRUNCATED,
    ),
    **dict.fromkeys((*INTERRUPTED, "repetition", "incomplete", "error"), Unknown.UNFINISHED),
    "content_filter": Unknown.FILTERED,
}
_PROBLEMS = {
    **dict.fromkeys(("stop", "end_turn", "stop_sequence")),
    **CUT_SHORT,
    "refusal": Unknown.REFUSED,
    "schema_enforcement_failed": Unknown.UNREADABLE,
}


def problem_with(finish: str | None) -> Unknown | None:
    """A reason that is new or missing is no proof that the reply is whole."""
    return _PROBLEMS.get(finish or "", Unknown.UNFINISHED)
