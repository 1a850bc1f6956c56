"""promptfoo passes over a key that it does not know. This file tells a harmless one from a check that never runs."""

import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

ASSERTION_TYPES = (
    r"i?contains(?:-[a-z]+)?|equals|regex|starts-with|is-[a-z-]+|llm-rubric|python|latency|cost|javascript|ruby"
    r"|similar(?::(?:cosine|dot|euclidean))?|g-eval|factuality|model-graded-[a-z]+|answer-relevance|context-[a-z]+"
    r"|conversation-relevance|[a-z]+-rubric|classifier|moderation|guardrails|levenshtein|perplexity(?:-score)?"
    r"|rouge-[lns]|bleu|gleu|meteor|webhook|finish-reason|word-count|tool-call-f1|skill-used|pi|trace-[a-z-]+"
    r"|trajectory:[a-z0-9-]+|select-best|max-score"
)
"""A pattern for all of promptfoo's assertions, including those that Assay cannot run."""

_DECIDING = {
    "assert", "type", "value", "threshold", "weight", "transform", "transformResponse", "rubricPrompt",
    "tests", "defaultTest", "scenarios", "vars", "options", "prompts", "providers",
}  # fmt:skip
_DATA_FILE = re.compile(r"\.(?:ya?ml|csv|jsonl?)\b")


def assertions_in(value: Any) -> Iterator[str]:
    """Yield the type and value of everything in `value` that is shaped like an assertion."""
    if isinstance(value, dict) and re.fullmatch(f"(?:not-)?(?:{ASSERTION_TYPES})", str(value.get("type"))):
        yield repr([value["type"], value.get("value")])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from assertions_in(item)


def is_meant_to_check(key: str, given: Mapping[str, Any], known: Collection[str]) -> bool:
    """Tell whether a key that promptfoo ignores misspells one that decides a result, or holds checks of its own."""
    name = key.lower().replace("_", "")
    if name == "prompt" and given.get("vars"):
        # Beside variables it names a prompt, and is not the test's input. The test then runs on every prompt.
        return False
    if get_close_matches(name, [one.lower() for one in _DECIDING.intersection(known) - given.keys()], cutoff=0.8):
        return True
    if held := set(assertions_in(given[key])):
        # A key may only hold what the others use, through YAML anchors or `$ref`.
        used = [given[one] for one in known if one in given]
        return not (held <= set(assertions_in(used)) or f"#/{key}" in repr(used))
    return "assert" in name or ("test" in name and bool(_DATA_FILE.search(repr(given[key]))))
