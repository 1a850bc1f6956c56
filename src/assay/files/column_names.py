"""The names by which every command knows a column. They are spelled as `column_key` leaves them."""

OWN_NAMES = {
    "id": ("case_id", "编号"),
    "input": ("question", "prompt", "问题"),
    "category": ("类别", "分类"),
    "ground_truth": ("参考答案", "标准答案"),
    "must_contain": ("必须包含",),
    "should_refuse": ("应拒答", "應拒答"),
    "contexts": ("source", "材料", "证据"),
    "critical": ("关键", "關鍵"),
    "answer": ("output", "回答", "答案"),
}
"""Other names that mean a field wherever they stand."""

BORROWED_NAMES = {
    "input": ("user_input", "query", "user_message"),
    "ground_truth": ("expected_output", "reference"),
    "contexts": ("reference_contexts",),
    "relevant": ("reference_context_ids",),
    "expected_tool": ("expected_tools", "reference_tool_calls"),
    "answer": ("actual_output", "response", "completion", "reply", "回复"),
    "retrieved": ("retrieved_contexts", "retrieval_context", "retrieved_context_ids"),
    "tool_calls": ("tools_called",),
}
"""What Ragas, DeepEval and logs call a field. Such a column is read only in a file that has none of the field's own
names, and stays among the other columns, where a template or a check may be using it."""

ONLY_BESIDE = {"reference": "user_input"}
"""Outside Ragas's files, a `reference` is as likely a ticket's number."""

LOG_NAMES = {
    "id": ("request_id", "message_id"),
    "input": ("request",),
    "created_at": ("timestamp", "@timestamp", "time", "ts", "datetime", "date", "created", "时间", "日期"),
    "conversation_id": ("session_id", "session", "thread_id", "会话"),
    "user": ("user_id", "用户"),
    "handoff": ("hand_off", "escalated", "转人工"),
    "retry": ("retried", "重试"),
    "thumbs": ("thumb", "feedback", "反馈"),
    "variant": ("arm", "version", "版本"),
}
"""Names that are safe to read only in a production log."""


def names_of(field: str, in_log: bool = False) -> tuple[str, ...]:
    """List every name of a field, the surest first."""
    logged = LOG_NAMES.get(field, ()) if in_log else ()
    return (field, *OWN_NAMES.get(field, ()), *BORROWED_NAMES.get(field, ()), *logged)


def aliases_of(*fields: str) -> dict[str, tuple[str, ...]]:
    """Return the other names of these fields, for a shape that reads one tool's files."""
    return {field: names_of(field)[1:] for field in fields}
