"""promptfoo's `output` may be an object. A prediction holds it as JSON text, and remembers that it was one."""

from collections.abc import Mapping
from typing import Any

from msgspec import structs

from assay.checks.apply import WRITTEN
from assay.checks.values import ABSENT, parse_json
from assay.files.textfile import mend_text
from assay.records.messages import t
from assay.records.rows import Prediction
from assay.suite.importers.promptfoo.scripts import Script
from assay.suite.importers.promptfoo.templates import js_json
from assay.targets.replies import ReplyReader, mended

STRUCTURED = "structured_output"
CALLS = "calls_and_schemas"
"""Where a prediction holds each tool call's arguments, with the schema that the config gives for them."""
REPLY_PATHS = {
    "answer": "output",
    "usage": "tokenUsage && {input_tokens: tokenUsage.prompt, output_tokens: tokenUsage.completion}",
    "cost": "cost",
    "finish": "finishReason",
}
_READER = ReplyReader(REPLY_PATHS)


def output_of(prediction: Prediction, text: str | None = None) -> Any:
    """Return what the user's code gets as `output`: the answer, or this form of it."""
    text = prediction.answer or "" if text is None else text
    value = parse_json(text) if prediction.extra.get(STRUCTURED) else ABSENT
    return text if value is ABSENT else value


def with_output(prediction: Prediction, output: Any) -> Prediction:
    """Return the prediction with this output as its answer."""
    extra = {name: value for name, value in prediction.extra.items() if name not in (STRUCTURED, WRITTEN)}
    if isinstance(output, str):
        return structs.replace(prediction, answer=mend_text(output), extra=extra)
    return structs.replace(prediction, answer=mend_text(js_json(output)), extra=extra | {STRUCTURED: True})


def transformed(prediction: Prediction, transform: Script, variables: Mapping[str, Any]) -> Prediction:
    """Apply a transform to the answer as it was written."""
    prompt = prediction.extra.get("prompt")
    context = {"vars": variables, "prompt": {"raw": prompt}, "metadata": prediction.extra.get("metadata") or {}}
    output = transform.call(output_of(prediction, prediction.extra.get(WRITTEN)), context)
    if output is None:
        raise ValueError(t("the transform returned nothing"))
    return with_output(prediction, output)


def from_reply(reply: Any) -> Prediction:
    """Read what a provider of the user's returned: `output` or `error`, with any usage, cost and metadata."""
    reply = mended(reply)
    output = reply.get("output") if isinstance(reply, dict) else None
    if output is None:
        return _READER.read(reply, js_json(reply))
    found = _READER.read(reply | {"output": output if isinstance(output, str) else js_json(output)}, js_json(reply))
    if found.error:
        return found
    metadata = {"metadata": reply["metadata"]} if reply.get("metadata") else {}
    return with_output(structs.replace(found, extra=found.extra | metadata), output)
