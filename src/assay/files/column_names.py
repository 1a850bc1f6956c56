"""The names by which every command knows a column. They are spelled as `column_key` leaves them."""

from assay.files.spelling import column_key
from assay.records.lazy_patterns import lazy_pattern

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

_IN_SHEETS = {
    "id": "用例编号 用例編號 用例id 测试编号 測試編號 问题编号 問題編號 问题id 編號 题号 題號 序号 序號 "
    "test_id test_case_id question_id case_no case_no. no. no # s/n",
    "input": "用户问题 客户问题 测试问题 用户提问 客户提问 用户问法 客户问法 测试问法 用户输入 问题内容 问题描述 "
    "提问 问法 问句 题目 输入 問題 用戶問題 客戶問題 測試問題 使用者問題 用戶提問 客戶提問 用戶問法 客戶問法 "
    "用戶輸入 提問 問法 題目 輸入 user_question customer_question test_question user_query customer_query "
    "user_prompt customer_prompt customer_input test_input customer_message questions utterance message",
    "category": "业务分类 业务类型 业务场景 问题分类 问题类型 问题类别 用例分类 一级分类 场景 模块 意图 類別 分類 "
    "業務分類 業務類型 問題分類 問題類型 場景 模組 意圖 question_type topic intent scenario",
    "ground_truth": "标准回答 标准回复 参考回答 参考回复 正确答案 期望答案 预期答案 期望回答 预期回答 期望回复 "
    "预期回复 期望输出 预期输出 期望结果 预期结果 標準答案 參考答案 正確答案 標準回覆 預期答案 預期回答 預期結果 "
    "expected_answer expected_response expected_result reference_answer correct_answer ideal_answer gold_answer "
    "golden_answer",
    "must_contain": "关键事实 必含内容 必含关键词 必須包含 關鍵事實 key_fact key_facts required_fact required_facts "
    "expected_fact expected_facts must_include",
    "should_refuse": "应该拒答 是否应该拒答 需要拒答 是否需要拒答 是否需拒答 應該拒答 must_refuse should_decline",
    "critical": "关键用例 是否关键用例 必过 是否必过 必须通过 關鍵用例 must_pass",
}
SHEET_NAMES = {field: tuple(names.split()) for field, names in _IN_SHEETS.items()}
"""What teams call a field in their own sheets. `assay init` writes the column that it finds into the suite, where
people see it. A run never reads such a name unasked, since that would change the ids and cases of existing suites."""

# A short second line may be the rest of a wrapped name, as in "Question\ntype", so it is not taken for a note.
_NOTE = lazy_pattern(
    r"(?is)(?:\s*[(（【\[].*[)）】\]]|\s*\n\s*(?:[^\x00-\x7f].{3,}|\S+ \S+ .+|[必选選]填|required|optional)"
    r"|(?<=[^\x00-\x7f])\s*\n[a-z ]+|\s*[*＊:：])\s*$"
)


def split_note(header: str) -> tuple[str, str]:
    """Split a header into its key and its note: `Answer (final)` gives `answer` and `(final)`."""
    header = header.strip().lstrip("*＊")
    note = _NOTE.search(header, 1) if len(header) <= 200 else None
    return (column_key(header[: note.start()]), note[0].strip()) if note else (column_key(header), "")


def names_of(field: str, in_log: bool = False, in_sheet: bool = False) -> tuple[str, ...]:
    """List every name of a field, the surest first."""
    logged = LOG_NAMES.get(field, ()) if in_log else ()
    usual = SHEET_NAMES.get(field, ()) if in_sheet else ()
    return (field, *OWN_NAMES.get(field, ()), *BORROWED_NAMES.get(field, ()), *logged, *usual)


def columns_for(field: str, headers: list[str]) -> list[str]:
    """List the headers of a sheet that have the surest of a field's names, with or without a note."""
    keys = [split_note(header)[0] for header in headers]
    surest = next((name for name in names_of(field, in_sheet=True) if name in keys), None)
    found = [header for header, key in zip(headers, keys, strict=True) if key == surest]
    return [header for header in found if column_key(header) == surest] or found


def aliases_of(*fields: str) -> dict[str, tuple[str, ...]]:
    """Return the other names of these fields, for a shape that reads one tool's files."""
    return {field: names_of(field)[1:] for field in fields}
