"""Faithfulness claim by claim. The model judge makes two calls: one lists the claims, and one checks them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from assay.checks.evidence import all_evidence, found_nothing
from assay.judges.base import Ask, Judge
from assay.judges.context import tool_log
from assay.judges.prompts import Material, gather, object_schema, untrusted_warning
from assay.judges.replies import UnreadableError, clean_text, final_text, label_text, read_list
from assay.judges.rubric import ABSTAIN, Rubric
from assay.providers import Request
from assay.records.digests import digest
from assay.records.phrases import phrase
from assay.records.results import Citation, Claim, Reply, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import quotes

MAX_CLAIMS = 200


class ClaimwiseJudge(Judge):
    """A judge that checks an answer against its evidence, one claim at a time."""

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        """Tell whether both predictions have the same answer, history, evidence and tool calls."""
        return (
            one.answer == other.answer
            and one.earlier_turns == other.earlier_turns
            and all_evidence(case, one) == all_evidence(case, other)
            and found_nothing(one) == found_nothing(other)
            and tool_log(self.rubric, one) == tool_log(self.rubric, other)
        )


def no_verdict(cause: Unknown, replies: Sequence[Reply] = (), claims: Sequence[str] = ()) -> Result:
    """Return an unknown result. Claims that were found but not checked stay in the count."""
    unchecked = tuple(Claim(text, "unknown") for text in claims)
    detail = (replies[-1].error or "") if replies else ""
    return Result(None, cause, "judge", detail, replies=tuple(replies), claims=unchecked)


def verdict(passed: bool | None, raw: float | None, claims: Sequence[Claim], replies: Sequence[Reply]) -> Result:
    """Return a result that cites the worst claim. `passed` is None where it depends on undecided claims."""
    order = ("contradicted", "unsupported", "unknown", "supported")
    worst = min(claims, key=lambda claim: (order.index(claim.verdict), claim.probability or 0))
    supported = sum(claim.verdict == "supported" for claim in claims)
    misquoted = any(claim.verdict == "unknown" and (claim.evidence_id or claim.quote) for claim in claims)
    doubt = Unknown.INVALID_CITATION if misquoted else Unknown.ABSTAINED
    return Result(
        score=None if passed is None else float(passed),
        unknown=doubt if passed is None else None,
        source="judge",
        label=None if passed is None else "pass" if passed else "fail",
        raw=raw,
        citation=None if worst.verdict == "supported" else Citation("", worst.text, worst.evidence_id, worst.quote),
        replies=tuple(replies),
        claims=tuple(claims),
    ).because(phrase("{supported} of {count} claims supported", supported=supported, count=len(claims)))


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
    """Return the system prompt that asks for an answer's claims."""
    return f"{untrusted_warning(rubric)}\n\n{_LISTING[rubric.language or 'en']}"


def checking_prompt(rubric: Rubric) -> str:
    """Return the system prompt that asks whether the evidence supports each claim."""
    standard = "\n".join([rubric.criterion, *(f"- {rule}" for rule in (*rubric.rules.values(), *rubric.guidelines))])
    return f"{untrusted_warning(rubric)}\n\n{standard}\n\n{_CHECKING[rubric.language or 'en']}"


class ClaimsJudge(ClaimwiseJudge):
    """Passes an answer if the share of supported claims, kept in `Result.raw`, reaches `pass_at` (by default all)."""

    calls_per_answer = 2

    @property
    def _threshold(self) -> float:
        return self.spec.pass_at or 1.0

    def identity(self) -> dict[str, Any]:
        prompts = [listing_prompt(self.rubric), LISTING_SCHEMA, checking_prompt(self.rubric), CHECKING_SCHEMA]
        return {
            "kind": self.spec.kind,
            "model": self.providers[0].identity(),
            "rubric": digest(self.rubric),
            "prompt": digest(prompts),
            "pass_at": self._threshold,
        }

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        material = gather(self.rubric, case, {"answer": prediction})
        if material is None or not (material.evidence or found_nothing(prediction)):
            return no_verdict(Unknown.MISSING_EVIDENCE)
        if not material.sections["answer"].strip():
            return no_verdict(Unknown.NO_CLAIMS)
        replies, texts = [], list[str]()

        async def call(system: str, schema: dict[str, Any], sections: Mapping[str, str]) -> list[Any]:
            user = "\n\n".join(Material(sections, {}).fenced().values())
            replies.append(await ask(self.providers[0], Request(system, user, schema, case_id=case.id, view=side)))
            return read_list(final_text(replies[-1], user), schema["required"][0], user)

        # Claims are listed without the evidence in sight, so that unsupported ones are not quietly left out.
        said = {name: text for name, text in material.sections.items() if name in ("conversation", "input", "answer")}
        known = {name: text for name, text in material.sections.items() if name != "answer"}
        try:
            texts = _claim_texts(await call(listing_prompt(self.rubric), LISTING_SCHEMA, said))
            numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(texts, 1))
            entries = await call(checking_prompt(self.rubric), CHECKING_SCHEMA, known | {"claims": numbered})
            claims = _checked(texts, entries, material.evidence)
        except UnreadableError as error:
            return no_verdict(error.cause, replies, texts)
        least = sum(claim.verdict == "supported" for claim in claims) / len(claims)
        most = sum(claim.verdict in ("supported", "unknown") for claim in claims) / len(claims)
        passed = True if least >= self._threshold else False if most < self._threshold else None
        return verdict(passed, least if least == most else None, claims, replies)


def _claim_texts(items: Sequence[Any]) -> list[str]:
    if len(items) > MAX_CLAIMS or not all(isinstance(item, str) for item in items):
        raise UnreadableError(Unknown.UNREADABLE)
    if texts := list(dict.fromkeys(filter(None, (" ".join(clean_text(item).split()) for item in items)))):
        return texts
    raise UnreadableError(Unknown.NO_CLAIMS)


def _checked(texts: Sequence[str], entries: Sequence[Any], evidence: Mapping[str, str]) -> list[Claim]:
    """Each claim must be answered once, by number: a list that is short or shifted says nothing about any claim."""
    by_number = {label_text(entry.get("number")): entry for entry in entries if isinstance(entry, dict)}
    numbers = [str(number) for number in range(1, len(texts) + 1)]
    if len(entries) != len(texts) or by_number.keys() != set(numbers):
        raise UnreadableError(Unknown.UNREADABLE)
    return [_claim(text, by_number[number], evidence) for text, number in zip(texts, numbers, strict=True)]


def _claim(text: str, entry: Mapping[str, Any], evidence: Mapping[str, str]) -> Claim:
    label, quote = label_text(entry.get("label")), clean_text(entry.get("quote"))
    name = clean_text(entry.get("evidence_id")).strip("[]")
    if label not in LABELS:
        raise UnreadableError(Unknown.UNREADABLE)
    if label in ("unsupported", ABSTAIN):
        return Claim(text, "unknown" if label == ABSTAIN else "unsupported")
    # Support counts only with words that the named passage really holds.
    if not quotes(evidence.get(name, ""), quote):
        return Claim(text, "unknown", name, quote)
    found: Literal["supported", "contradicted"] = "supported" if label == "supported" else "contradicted"
    return Claim(text, found, name, quote)
