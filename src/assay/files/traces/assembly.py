"""Making one row of each request in a trace. What the trace did not record is left out, and so stays unknown."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from math import inf
from typing import Any, NamedTuple

import msgspec

from assay.files import cells
from assay.files.column_names import names_of
from assay.files.shapes import FOREIGN, PREDICTION
from assay.files.spelling import column_key
from assay.files.tables import Row
from assay.files.traces import openinference
from assay.files.traces.messages import Said, passages
from assay.files.traces.spans import TraceSpan, rating
from assay.files.traces.tool_use import tool_calls
from assay.files.traces.tree import SpanNode, around, as_tree, outermost
from assay.records.rows import Usage

# Metadata under one of these names must not pass for text that the trace did not record.
_RESERVED = PREDICTION.column_keys() | {*names_of("input", in_log=True), *PREDICTION.borrowed_keys()}
_RESERVED |= {"origin", "history", "turn"}
_VOTE = re.compile(
    r"(?:end_?)?user[._]?(?:feedback|score|rating|vote)|(?:\w+[._])?thumbs?(?:_up)?|feedback|liked?|(?:用户)?反馈"
)


class TracedRequest(NamedTuple):
    """A request as a row, and the span that stands for it."""

    row: Row
    span: TraceSpan
    rootless: bool = False
    """The outermost span names a parent that was not exported."""
    may_have_found_nothing: bool = False
    """It shows no passages, which means that it found none if the export has other requests that show some."""


def assemble(spans: Sequence[TraceSpan]) -> Iterator[TracedRequest]:
    """Yield the requests in one trace. A trace that has nothing to do with a model gives an empty row."""
    nodes = as_tree(spans)
    if len(nodes) == 1 and nodes[0].span.logged:
        yield _logged_request(nodes)
        return
    if not any(node.span.tool for node in nodes):
        yield TracedRequest({}, nodes[0].span)
        return
    holders = around(node for node in nodes if node.span.kind == "model")

    def speaks(node: SpanNode) -> bool:
        # A step beside the model's calls, such as one that fills a template, does not speak for the product.
        in_charge = node in holders or not holders
        return not node.aside and (node.span.kind == "model" or (in_charge and bool(node.question)))

    turns = _turns(outermost(nodes, speaks)) or [[]]
    for number, (speakers, own) in enumerate(zip(turns, _shares(nodes, turns), strict=True), 1):
        yield _request(speakers, own, f"-{number}" if number > 1 else "", several=len(turns) > 1)


def _turns(speakers: list[SpanNode]) -> list[list[SpanNode]]:
    """Group the spans by request, since a script or a socket may keep one trace open for a whole conversation."""
    if speakers and speakers[0].span.logged:
        return _tool_loops(speakers)
    turns: list[list[SpanNode]] = []
    for node in speakers:
        if not turns or _starts_anew(node, turns[-1]):
            turns.append([])
        turns[-1].append(node)
    return turns


def _tool_loops(steps: list[SpanNode]) -> list[list[SpanNode]]:
    """Put a log's steps in order. Loops that began alike are told apart by giving each step to the longest waiting."""
    loops: list[list[SpanNode]] = []
    waiting: deque[list[SpanNode]] = deque()
    for step in sorted(steps, key=lambda node: len(node.asked) if node.question_at >= 0 else inf):
        continues = bool(waiting) and (step.question_at < 0 or len(waiting[0][-1].asked) < len(step.asked))
        retries = bool(loops) and bool(loops[-1][-1].span.error) and loops[-1][-1].asked == step.asked
        if retries:
            loop = loops[-1]
        elif continues:
            loop = waiting.popleft()
        else:
            loops.append(loop := [])
        loop.append(step)
        if step.answer is None and not step.span.error:
            waiting.append(loop)
    return loops


def _starts_anew(node: SpanNode, turn: list[SpanNode]) -> bool:
    opening = turn[0]
    if node.span.kind == "agent" == opening.span.kind and node.span.name == opening.span.name:
        return node.question != opening.question
    history = [turn["content"] for turn in _dialogue(node.asked[: max(node.question_at, 0)])]
    return history[-2:] == [opening.question, turn[-1].answer]


def _shares(nodes: list[SpanNode], turns: list[list[SpanNode]]) -> list[list[SpanNode]]:
    """Divide the spans among the requests. A span between two requests goes to the later one."""
    if len(turns) == 1:
        return [nodes]
    if turns[0][0].span.logged:
        return turns
    numbers = {node: number for number, turn in enumerate(turns) for node in turn}
    shares: list[list[SpanNode]] = [[] for _ in turns]
    shared, waiting = around(numbers), []
    for node in nodes:
        if node.parent in numbers:
            numbers[node] = numbers[node.parent]
        if node not in shared:
            waiting.append(node)
        if node in numbers:
            shares[numbers[node]] += waiting
            waiting = []
    shares[-1] += waiting
    return shares


def _request(speakers: list[SpanNode], nodes: list[SpanNode], suffix: str, several: bool) -> TracedRequest:
    lead = next((node for node in speakers if node.span.kind != "model"), None) or next(iter(speakers), nodes[0])
    models = [node for node in nodes if node.span.kind == "model"]
    heard = _innermost([node for node in models if node.question or node.replied])
    if lead.span.logged:
        heard = speakers
    exchange = _exchange(lead, speakers, [node for node in heard if not node.aside])
    if lead.span.kind != "model":
        heard = [*heard, lead]
    calls = tool_calls(nodes, heard)
    # With no reply on record, nobody knows that no tool was called.
    wrappers = around(heard)
    complete = all(node.replied or node.span.error or node in wrappers or _is_wrapped(node) for node in models)
    measured = {
        "tool_calls": calls if calls or (complete and any(node.replied for node in models)) else None,
        "retrieved": _retrieved(nodes),
        "usage": _usage(nodes),
    }
    if lead.span.logged:
        return TracedRequest(_logged_row(speakers, exchange, _filled(measured)), lead.span)
    path = _path_to(lead)
    spans = [node.span for node in (*path, *nodes)]
    starts, ends = ([time for node in nodes if (time := getattr(node.span, edge))] for edge in ("start", "end"))
    given = (one for span in spans for one in (*_feedback_in(span.columns), *span.ratings))
    ratings = list({cells.text(one): one for one in given}.values())
    trace = lead.span.trace
    row = {
        "id": (next((node.span.case_id for node in path if node.span.case_id), trace) + suffix) or None,
        "trace_id": trace or None,
        "created_at": datetime.fromtimestamp(min(starts), UTC).isoformat() if starts else None,
        "conversation_id": next((span.conversation for span in spans if span.conversation), trace if several else None),
        "user": next((span.user for span in spans if span.user), None),
        "model": next((node.span.model for node in reversed(models) if node.span.model), None),
        "latency_ms": round((max(ends) - min(starts)) * 1000, 1) if starts and ends else None,
        "ratings": ratings or None,
        "thumbs": _thumbs(ratings),
    }
    columns = {
        FOREIGN + key if column_key(key) in _RESERVED else key: value
        for node in path
        for key, value in node.span.columns.items()
    }
    named = next((span for span in (lead.span, *spans) if span.tool), lead.span)
    if exchange.keys().isdisjoint(("answer", "error")):
        row["not_recorded"] = "answer"
    rootless = bool(path[0].span.parent)
    bare = measured["retrieved"] is None and not rootless and _shows_no_search_result(nodes)
    return TracedRequest(columns | _filled(row | measured) | exchange, named, rootless, bare)


def _exchange(lead: SpanNode, speakers: list[SpanNode], models: list[SpanNode]) -> Row:
    """Return the question, the earlier turns, and the answer or the error. The outermost span knows these best."""
    if not speakers:
        return {}
    asker = lead if lead.question else next((node for node in models if node.question), lead)
    last = speakers[-1] if lead.span.kind == "model" else [node for node in speakers if node.span.kind != "model"][-1]
    error = next((node.span.error for node in _path_to(last) if node.span.error), None)
    answer = last.answer
    if models and not last.replied and not error:
        # A streamed reply is often missing from the outer span, and whole in the model's.
        answer, error = models[-1].answer, models[-1].span.error or None
    elif models and answer and answer.startswith("{") and models[-1].answer in _values_of(answer):
        answer = models[-1].answer
    told = [asker, *(node for node in reversed(models) if asker.question and asker.question in node.question)]
    histories = (_dialogue(node.asked[: max(node.question_at, 0)]) for node in told)
    found = {"input": asker.question or None, "answer": answer, "earlier_turns": next(filter(None, histories), None)}
    return _filled(found | {"error": error})


def _logged_request(alone: list[SpanNode]) -> TracedRequest:
    """Return the request of a log's row that stands alone. Most rows do, and they have no turns to tell apart."""
    (node,) = alone
    if any(said.calls for said in node.steps):
        return _request(alone, alone, "", several=False)
    measured = _filled({"tool_calls": [] if node.replied else None, "usage": _usage(alone)})
    return TracedRequest(_logged_row(alone, _exchange(node, alone, alone), measured), node.span)


def _values_of(state: str) -> list[Any]:
    parsed = cells.structured(state)
    return [value for value in parsed.values() if value] if isinstance(parsed, dict) else []


def _logged_row(steps: list[SpanNode], exchange: Row, measured: Row) -> Row:
    """Keep a log's own columns, the first step's above the others', with the steps' latencies added up."""
    columns = {key: value for node in reversed(steps) for key, value in _filled(node.span.columns).items()}
    if len(steps) == 1:
        return measured | columns | exchange
    latencies = [cells.milliseconds(node.span.columns.get("latency_ms")) for node in steps]
    columns["latency_ms"] = None if None in latencies else sum(filter(None, latencies))
    columns["usage"], columns["error"] = None, steps[-1].span.columns.get("error")
    return _filled(columns) | measured | exchange


def _filled(row: Row) -> Row:
    return {key: value for key, value in row.items() if value is not None}


def _dialogue(messages: Sequence[Said]) -> list[Row]:
    return [
        {"role": one.role, "content": one.text} for one in messages if one.text and one.role in ("user", "assistant")
    ]


def _path_to(node: SpanNode) -> list[SpanNode]:
    path = [node]
    while parent := path[-1].parent:
        path.append(parent)
    return path[::-1]


def _is_wrapped(node: SpanNode) -> bool:
    return node.parent is not None and node.parent.span.kind == "model" and bool(node.parent.replied)


def _innermost(nodes: list[SpanNode]) -> list[SpanNode]:
    """Keep one record of each call to a model. A wrapper repeats it, and so does a second library beside the first."""
    wrappers = around(nodes, through_tools=False)
    holders = around(nodes)
    kept: list[SpanNode] = []
    for node in nodes:
        if node not in (wrappers if node.span.kind == "model" else holders) and not (kept and _twins(kept[-1], node)):
            kept.append(node)
    return kept


def _twins(one: SpanNode, other: SpanNode) -> bool:
    a, b = one.span, other.span
    if a.name == b.name or not (a.usage and b.usage and a.start and a.end and b.start and b.end):
        return False
    same_counts = (a.usage.input_tokens, a.usage.output_tokens) == (b.usage.input_tokens, b.usage.output_tokens)
    return same_counts and a.start <= b.start and b.end <= a.end


def _usage(nodes: list[SpanNode]) -> Row | None:
    """Add up the tokens of each call once. If a call has no count, the sum is unknown."""
    with_counts = [node for node in nodes if node.span.usage and node.span.kind != "aside"]
    if not with_counts:
        return None
    counted = _innermost(with_counts)
    covered = around(with_counts) | set(with_counts)
    inside = set(counted)
    for node in nodes:
        if node.parent in inside and node.span.kind != "tool":
            inside.add(node)
        elif node.span.kind == "model" and node not in covered and not node.span.error:
            return None
    totals = {}
    for field in Usage.__struct_fields__:
        counts = [getattr(node.span.usage, field) for node in counted]
        known = [count for count in counts if count is not None]
        if known and (len(known) == len(counts) or field not in ("input_tokens", "output_tokens")):
            totals[field] = sum(known)
    return totals or None


def _retrieved(nodes: list[SpanNode]) -> list[Row] | None:
    """Return the passages that reached the model: those of the rerankers, or else of the outermost retrievers."""
    sources = outermost(nodes, lambda node: node.span.kind == "reranker" and node.span.output is not None)
    recorded = around(node for node in nodes if node.span.kind == "retriever" and node.span.output is not None)
    sources = sources or outermost(
        nodes, lambda node: node.span.kind == "retriever" and (node.span.output is not None or node not in recorded)
    )
    recording = {node.span.name for node in sources if node.span.output is not None}
    found = [
        []
        if node.span.error or (_omits_empty_list(node) and node.span.name in recording)
        else passages(node.span.output)
        for node in sources
    ]
    if not found or None in found:
        return None
    return list({msgspec.json.encode(passage): passage for own in found for passage in own or ()}.values())


def _omits_empty_list(node: SpanNode) -> bool:
    """OpenInference writes attributes for each document, so an empty list looks like one that was not recorded."""
    return node.span.output is None and node.span.tool == openinference.NAME


def _shows_no_search_result(nodes: list[SpanNode]) -> bool:
    """Tell whether a request made no search, as in small talk, or only searches that may have come back empty."""
    searches = [node for node in nodes if node.span.kind in ("retriever", "reranker")]
    # A trace that holds only its outermost span may have lost the others.
    kinds = [node.span.kind for node in nodes if node.span.kind != "trace"]
    return (len(kinds) > 1 or "model" in kinds) and all(
        node.span.error or _omits_empty_list(node) or passages(node.span.output) == [] for node in searches
    )


def _feedback_in(columns: Row) -> list[Row]:
    """Return as ratings a span's own attributes that are named as a user's vote, such as `user.feedback`."""
    named = (name for name, value in columns.items() if value != "" and _VOTE.fullmatch(column_key(name)))
    return [rating(name, columns[name], None, "unknown") for name in named]


def _thumbs(ratings: list[Row]) -> str | None:
    """Read an end user's vote from the ratings that are named as one. A 1 may be one star, unless named a thumb."""
    for one in reversed(ratings):
        name = column_key(one["name"])
        if one["by"] != "model" and ("thumb" in name or _VOTE.fullmatch(name)):
            word = cells.comparable(one["value"])
            if word in ("true", "up", "thumbs_up", "like", "positive", "👍", "赞") or (
                word == "1" and not name.endswith("rating")
            ):
                return "up"
            if word in ("false", "down", "thumbs_down", "dislike", "negative", "👎", "踩", "0", "-1"):
                return "down"
    return None
