"""Chat transcripts, and logs of a model API's requests and responses. The steps of one tool loop make one trace."""

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.messages import Said, input_messages, output_messages
from assay.files.traces.spans import TraceSpan, as_object, as_objects, first, label, recorded, usage_in
from assay.records.digests import digest

MARKS = frozenset({"messages", "conversations", "request"})
NAME = "request log"
_CONTAINERS = (*MARKS, "response", "choices")
_BESIDE_MESSAGES = frozenset(_CONTAINERS) - {"messages"}
_REPLY_KEYS = ("choices", "candidates", "output", "role", "message", "content", "text", "answer")
_ASKER_COLUMNS = ("user", "user_id", "conversation_id", "session_id")


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return a row as one call to a model, if it has `messages`, or a `request` as an API saw it."""
    request, response = _body(row.get("request")), _body(row.get("response"))
    messages = as_objects(first(row, "messages", "conversations") or first(request, "messages", "contents"))
    if not messages and not ("model" in request and request.get("input")):
        return None
    given = request | response
    span = TraceSpan(
        "",
        kind="model",
        input=messages or request["input"],
        usage=usage_in(first(response, "usage", "usageMetadata") or as_object(row.get("usage"))),
        columns={key: given[key] for key in ("id", "created", "model", "user") if given.get(key)},
        tool=NAME,
        logged=True,
    )
    if isinstance(created := first(response, "created", "created_at"), int | float):
        span.start = float(created)
        span.columns.setdefault("created", created)
    span.columns |= {key: value for key, value in row.items() if key not in _CONTAINERS}
    if error := response.get("error"):
        span.error = label(as_object(error).get("message") or error)
    elif "choices" in row:
        span.output = {"choices": as_objects(row["choices"])}
    elif not response.keys().isdisjoint(_REPLY_KEYS):
        span.output = response
    elif row.get("response") not in (None, "") and not (request and response):
        span.output = [{"role": "assistant", "content": cells.text(row["response"])}]
    if span.output is not None or span.error:
        _join_tool_loop(span, label(request.get("previous_response_id")), label(response.get("id")))
    return [span]


def plain_transcript(row: Row) -> Row | None:
    """Return the request in a row whose `messages` are only roles with texts, or None for any other row.

    Most chat logs are like this. They give the same request by way of spans, which takes three times as long.
    """
    messages = row.get("messages")
    if type(messages) is not list or not _BESIDE_MESSAGES.isdisjoint(row):
        return None
    dialogue, question_at = list[Row](), -1
    for message in messages:
        if type(message) is not dict or len(message) != 2:
            return None
        role, text = message.get("role"), message.get("content")
        if role not in ("user", "assistant", "system") or type(text) is not str or not recorded(text):
            return None
        if role == "user":
            question_at = len(dialogue)
        if role != "system":
            dialogue.append(message)
    if question_at < 0:
        return None
    request = {key: value for key, value in row.items() if value is not None and key != "messages"}
    request["input"] = dialogue[question_at]["content"]
    if role == "assistant":
        request["answer"] = text
    if question_at:
        request["earlier_turns"] = [{"role": one["role"], "content": one["content"]} for one in dialogue[:question_at]]
    return request


def _body(value: object) -> Row:
    message = as_object(value)
    return as_object(message.get("body")) or message


def _join_tool_loop(span: TraceSpan, previous: str, own: str) -> None:
    """Name the span's trace by what every step of a loop repeats: the messages up to the question, and the first call.

    A request that holds only results names the response before it instead.
    """
    asked, replied = input_messages(span.input), output_messages(span.output, of_model=True)
    question = max((at for at, said in enumerate(asked) if said.role == "user"), default=-1)
    calls = [call for said in (*asked[question + 1 :], *replied) for call in said.calls]
    if question < 0 and previous:
        span.trace = previous
    elif calls:
        asker = [label(span.columns.get(key)) for key in _ASKER_COLUMNS]
        span.trace = digest([asker, _texts(asked[: question + 1]), calls[0]["id"], calls[0]["name"]])[-32:]
    if any(said.calls for said in replied):
        span.alias = own


def _texts(messages: list[Said]) -> list[str]:
    return [said.text for said in messages if said.role != "system"]
