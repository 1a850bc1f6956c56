"""The spans of one trace as a tree, in which each span stands once however often it was exported."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from assay.files.traces import genai
from assay.files.traces.messages import Said, input_messages, output_messages
from assay.files.traces.spans import TraceSpan, as_objects, decoded

_EMPTY: tuple[Any, ...] = (None, "", "step", [], {})
_OFF_THE_MAIN_PATH = ("tool", "retriever", "reranker", "aside")


@dataclass(eq=False)
class SpanNode:
    """A span in its place. Its messages are read on first use, since those of most spans are never needed."""

    span: TraceSpan
    parent: "SpanNode | None"
    aside: bool
    """The span is a tool, a retriever or the like, or is inside one, so it does not speak to the user."""

    @cached_property
    def asked(self) -> list[Said]:
        """The messages that the span was given."""
        return input_messages(self.span.input)

    @cached_property
    def replied(self) -> list[Said]:
        """The messages that the span returned, or none if all of their text is hidden."""
        messages = output_messages(self.span.output, self.span.kind == "model")
        return messages if any(said.text or said.calls for said in messages) else []

    @cached_property
    def question_at(self) -> int:
        """The position of the user's last message, or -1."""
        return max((at for at, said in enumerate(self.asked) if said.role == "user"), default=-1)

    @property
    def question(self) -> str:
        """The text of the user's last message."""
        return self.asked[self.question_at].text if self.question_at >= 0 else ""

    @cached_property
    def steps(self) -> list[Said]:
        """The messages after the question. A graph's output repeats the whole conversation, which is left out."""
        repeated = max((at for at, said in enumerate(self.replied) if said.role == "user"), default=None)
        if repeated is None:
            return self.asked[self.question_at + 1 :] + self.replied
        return self.replied[repeated + 1 :]

    @property
    def answer(self) -> str | None:
        """The last thing said, unless that is a step towards an answer or was not recorded."""
        is_transcript = self.span.logged and not self.span.error
        last = self.steps[-1] if self.steps and (self.replied or is_transcript) else None
        return last.text if last and last.role == "assistant" and last.text and not last.calls else None


def as_tree(spans: Sequence[TraceSpan]) -> list[SpanNode]:
    """Return the spans with each before those inside it, and otherwise in order of time."""
    if len(spans) == 1 and spans[0].kind != "event":
        return [SpanNode(spans[0], None, spans[0].kind in _OFF_THE_MAIN_PATH)]
    merged = _merged(spans)
    if all(span.start is not None for span in merged if span.kind != "trace"):
        merged.sort(key=lambda span: span.start or 0)
    ids = {span.id for span in merged if span.id}
    whole = next((span.id for span in merged if span.kind == "trace"), None)
    inside: defaultdict[str | None, list[TraceSpan]] = defaultdict(list)
    for span in merged:
        inside[span.parent if span.parent in ids else None if span.kind == "trace" else whole].append(span)
    nodes: dict[int, SpanNode] = {}
    # Spans that name each other as parents are under no root, so every span is tried as one afterwards.
    pending: list[tuple[TraceSpan, SpanNode | None]] = [(span, None) for span in reversed(inside[None] + merged)]
    while pending:
        span, parent = pending.pop()
        if id(span) not in nodes:
            aside = span.kind in _OFF_THE_MAIN_PATH or bool(parent and parent.aside)
            nodes[id(span)] = node = SpanNode(span, parent, aside)
            pending += [(child, node) for child in reversed(inside.pop(span.id, []))]
    return list(nodes.values())


def outermost(nodes: Iterable[SpanNode], fits: Callable[[SpanNode], Any]) -> list[SpanNode]:
    """Return the nodes that fit and are not inside another that fits."""
    found: list[SpanNode] = []
    covered: set[SpanNode] = set()
    for node in nodes:
        if node.parent in covered:
            covered.add(node)
        elif fits(node):
            covered.add(node)
            found.append(node)
    return found


def around(nodes: Iterable[SpanNode], through_tools: bool = True) -> set[SpanNode]:
    """Return the nodes that hold any of these. Without `through_tools`, a model does not hold its tools' calls."""
    found: set[SpanNode] = set()
    for node in nodes:
        while node.parent and node.parent not in found and (through_tools or node.span.kind != "tool"):
            found.add(node := node.parent)
    return found


def _merged(spans: Sequence[TraceSpan]) -> list[TraceSpan]:
    """Join the records of each span: its start and its end, copies of it, and the events that hold its messages."""
    by_id: dict[object, TraceSpan] = {}
    events: defaultdict[str, dict[object, TraceSpan]] = defaultdict(dict)
    for number, span in enumerate(spans):
        if span.kind == "event":
            events[span.id][span.name, repr([span.input, span.output, span.ratings])] = span
            continue
        key = span.id or (repr([span.input, span.output, span.columns]) if span.logged else number)
        known = by_id.setdefault(key, span)
        if known is not span:
            ratings = known.ratings + span.ratings
            for field in TraceSpan.__struct_fields__:
                if field != "place" and getattr(span, field) not in _EMPTY:
                    setattr(known, field, getattr(span, field))
            known.ratings = ratings
    models = [span for span in by_id.values() if span.kind == "model"]
    for name, own in events.items():
        opening = next(iter(own.values()))
        # Messages that name no span can be placed only where the trace has a single call.
        known_span = by_id.get(name) if name else models[0] if len(models) == 1 else None
        if known_span is None:
            known_span = by_id[name] = TraceSpan(opening.trace, name, place=opening.place)
        _add_events(known_span, [event for event in own.values() if name or len(models) == 1 or event.ratings])
    return list(by_id.values())


def _add_events(span: TraceSpan, events: list[TraceSpan]) -> None:
    asked, replied = _joined(event.input for event in events), _joined(event.output for event in events)
    span.ratings = span.ratings + [one for event in events for one in event.ratings]
    if span.kind == "tool":
        # Some libraries write a tool's arguments and its result as messages.
        asked, replied = (
            as_objects(texts)[0].get("content") if as_objects(texts) else None for texts in (asked, replied)
        )
    elif (asked or replied) and not span.tool:
        span.kind, span.tool = "model", genai.NAME
    span.input, span.output = span.input or asked or None, span.output or replied or None


def _joined(parts: Iterable[Any]) -> Any:
    given = [decoded(part) for part in parts if part]
    return [item for part in given for item in part] if all(type(part) is list for part in given) else given[0]
