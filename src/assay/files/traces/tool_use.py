"""The tool calls of one request. A call may be recorded in messages, as a span, or as both, and is listed once."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.messages import Said, tool_result
from assay.files.traces.spans import TraceSpan, as_object, decoded
from assay.files.traces.tree import SpanNode

_WAYS_TO_MATCH: tuple[Callable[[Row], Hashable], ...] = (
    lambda call: call["id"] and (call["id"], call["name"]),
    lambda call: (call["name"], cells.text(call["arguments"])),
    lambda call: call["name"],
)
# Google's ADK adds a span of this name around calls that it made side by side.
_NOT_A_TOOL = "(merged"


def tool_calls(nodes: Sequence[SpanNode], speakers: Sequence[SpanNode]) -> list[Row]:
    """Return each call with its `name`, and with its `arguments` and `result` where those were recorded.

    `speakers` are the spans whose messages count, in order.
    """
    calls: list[Row] = []
    for node in speakers:
        own = _calls_in(node.steps)
        fresh = sum(len(said.calls) for said in node.replied) if node.span.kind == "model" else 0
        earlier = max(len(own) - fresh, 0)
        # A model is shown the calls made so far, but what it replies with is always a new call.
        calls += _unmatched(calls, own[:earlier], _WAYS_TO_MATCH[:2]) + own[earlier:]
        _add_results(calls, node.steps if node.question_at < 0 else ())
    tools = [node for node in nodes if node.span.kind == "tool" and not node.span.name.startswith(_NOT_A_TOOL)]
    spans = [node.span for node in tools if not (node.parent and _same_tool(node.parent.span, node.span))]
    ran = [_as_call(span) for span in spans]
    if _unmatched(calls, ran, _WAYS_TO_MATCH):
        calls = _in_order(calls, ran)
    return [{key: call[key] for key in ("name", "arguments", "result") if call[key] is not None} for call in calls]


def _same_tool(outer: TraceSpan, inner: TraceSpan) -> bool:
    return outer.kind == "tool" and outer.name == inner.name


def _calls_in(messages: Sequence[Said]) -> list[Row]:
    calls = [dict(call) for said in messages for call in said.calls if call["name"]]
    _add_results(calls, messages)
    return calls


def _add_results(calls: list[Row], messages: Iterable[Said]) -> None:
    """Give each result to the first waiting call with its id, or without ids to the first with its name."""
    waiting: defaultdict[str, deque[Row]] = defaultdict(deque)
    for call in calls:
        if call["result"] is None:
            waiting[call["id"] or call["name"]].append(call)
    for result in (result for said in messages for result in said.results):
        if own := waiting.get(result["id"]) or waiting.get(result["name"]):
            own.popleft()["result"] = result["result"]


def _as_call(span: TraceSpan) -> Row:
    arguments = decoded(span.input)
    if as_object(arguments).keys() == {"args", "kwargs"} and not arguments["args"]:
        arguments = arguments["kwargs"]
    result = tool_result(span.output)
    if span.error and result is None:
        result = {"error": span.error}
    return {"id": span.call_id, "name": span.name, "arguments": arguments, "result": result}


def _unmatched(known: list[Row], others: list[Row], ways: Sequence[Callable[[Row], Hashable]]) -> list[Row]:
    """Pair other records of calls with the known ones, fill in what those lack, and return the records left over."""
    for key_of in ways if others else ():
        free: defaultdict[Hashable, deque[Row]] = defaultdict(deque)
        for call in known:
            free[key_of(call)].append(call)
        left, taken = [], set()
        for other in others:
            if (key := key_of(other)) and free.get(key):
                other["same"] = call = free[key].popleft()
                taken.add(id(call))
                call.update({field: other[field] for field in ("arguments", "result") if call[field] is None})
            else:
                left.append(other)
        known, others = [call for call in known if id(call) not in taken], left
        if not others:
            break
    return others


def _in_order(calls: list[Row], ran: list[Row]) -> list[Row]:
    """Put each call that only a span records before the next call that the messages record too."""
    before: dict[int, list[Row]] = {}
    waiting: list[Row] = []
    for call in ran:
        if "same" in call:
            before[id(call["same"])], waiting = waiting, []
        else:
            waiting.append(call)
    return [one for call in calls for one in (*before.get(id(call), ()), call)] + waiting
