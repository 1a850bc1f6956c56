"""The two prompts of a claims judge. Their wording is part of its identity: an edit voids certificates."""

from assay.judges.prompts import object_schema, untrusted_warning
from assay.judges.rubric import ABSTAIN, Rubric

LABELS = ("supported", "unsupported", "contradicted", ABSTAIN)

_LISTING = {
    "en": "List every claim of fact that the answer makes, whether true or not. Each claim is one short statement in "
    "the answer's language that stands alone: replace pronouns, and keep every amount, date, condition and scope. "
    "Read a bare yes or no together with the question. Greetings, questions, and saying that something is not known "
    'are not claims.\n\nReply with one JSON object and nothing else: {"claims": ["..."]}. The list may be empty.',
    "zh": "列出回答中的每一条事实断言，不论真假。每条断言是一句可独立理解的短句，使用回答所用的语言："
    "把代词换成所指对象，并保留全部金额、日期、条件和适用范围。单独的“是”或“否”要结合问题来理解。"
    '问候、提问以及表示不知道的话不算断言。\n\n只输出一个 JSON 对象，不要输出其他内容：{"claims": ["..."]}。'
    "列表可以为空。",
}
_CHECKING = {
    "en": "Check each numbered claim against the evidence.\n\nReply with one JSON object and nothing else: "
    '{"verdicts": [...]}, with one entry for each claim. Its fields:\n'
    "- number: the claim's number\n"
    "- evidence_id: the id of the one passage that best decides it, or an empty string\n"
    "- quote: a few consecutive words copied exactly from that passage, or an empty string\n"
    "- label: supported or contradicted (both need the id and the quote); unsupported if the evidence does not say; "
    "abstain if the evidence is cut off or garbled",
    "zh": '依据证据逐条核对带编号的断言。\n\n只输出一个 JSON 对象，不要输出其他内容：{"verdicts": [...]}，'
    "每条断言对应一项。字段如下：\n"
    "- number: 断言的编号\n"
    "- evidence_id: 最能起决定作用的那一条证据的编号；没有则为空字符串\n"
    "- quote: 从该证据中逐字摘录的一小段连续原文；没有则为空字符串\n"
    "- label: supported（有支持）或 contradicted（相矛盾），两者都必须给出编号和原文；证据未提及则为 unsupported；"
    "证据残缺或乱码则为 abstain",
}

_TEXT = {"type": "string"}
_VERDICT = object_schema(
    number={"type": "integer"}, evidence_id=_TEXT, quote=_TEXT, label=_TEXT | {"enum": list(LABELS)}
)
LISTING_SCHEMA = object_schema(claims={"type": "array", "items": _TEXT})
CHECKING_SCHEMA = object_schema(verdicts={"type": "array", "items": _VERDICT})


def listing_prompt(rubric: Rubric) -> str:
    return f"{untrusted_warning(rubric)}\n\n{_LISTING[rubric.language or 'en']}"


def checking_prompt(rubric: Rubric) -> str:
    standard = "\n".join([rubric.criterion, *(f"- {rule}" for rule in rubric.rules.values())])
    return f"{untrusted_warning(rubric)}\n\n{standard}\n\n{_CHECKING[rubric.language or 'en']}"
