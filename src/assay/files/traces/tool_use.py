"""The tool calls of one request. A call may be recorded in messages, as a span, or as both, and is listed once."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence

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
        if node.question_at < 0:
            _add_results(calls, [result for said in node.asked for result in said.results])
        own = _calls_in(node.steps)
        fresh = sum(len(said.calls) for said in node.replied) if node.span.kind == "model" else 0
        earlier = max(len(own) - fresh, 0)
        # A model is shown the calls made so far, but what it replies with is always a new call.
        calls += _unmatched(calls, own[:earlier], _WAYS_TO_MATCH[:2]) + own[earlier:]
    ran = [_as_call(span) for span in _tool_spans(nodes)]
    if _unmatched(calls, ran, _WAYS_TO_MATCH):
        calls = _in_order(calls, ran)
    return [{key: call[key] for key in ("name", "arguments", "result") if call[key] is not None} for call in calls]


def _tool_spans(nodes: Sequence[SpanNode]) -> Iterator[TraceSpan]:
    """Yield one span for each run of a tool. A wrapper or an MCP server records the same run inside the first."""
    running: dict[SpanNode | None, str] = {}
    for node in nodes:
        span, outer = node.span, running.get(node.parent, "")
        running[node] = span.name if span.kind == "tool" else outer if span.kind == "step" else ""
        if span.kind == "tool" and span.name != outer and not span.name.startswith(_NOT_A_TOOL):
            yield span


def _calls_in(messages: Sequence[Said]) -> list[Row]:
    steps: list[tuple[list[Row], list[Row]]] = [([], [])]
    for said in messages:
        if said.calls and steps[-1][1]:
            steps.append(([], []))
        steps[-1][0].extend(dict(call) for call in said.calls if call["name"])
        steps[-1][1].extend(said.results)
    for calls, results in steps:
        _add_results(calls, results)
    return [call for calls, _ in steps for call in calls]


def _add_results(calls: list[Row], results: list[Row]) -> None:
    """Pair one step's results with its calls: by id, or else by name, or else in order.

    Ids count only if all of them fit. Google's ADK numbers calls and results apart, so that some fit by chance.
    """
    unanswered = [call for call in calls if call["result"] is None]
    for key in ("id", "name"):
        waiting: defaultdict[str, deque[Row]] = defaultdict(deque)
        for call in unanswered:
            waiting[call[key]].append(call)
        if all(result[key] and result[key] in waiting for result in results):
            pairs = [(waiting[result[key]].popleft(), result) for result in results if waiting[result[key]]]
            break
    else:
        pairs = list(zip(unanswered, results, strict=True)) if len(unanswered) == len(results) else []
    for call, result in pairs:
        call["result"] = result["result"]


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
