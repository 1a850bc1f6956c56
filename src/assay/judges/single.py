"""A judge that is one model reading one rubric."""

import hashlib
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec import structs

from assay.judges.base import Ask, Judge, JudgeSpec
from assay.judges.context import case_columns, tool_log
from assay.judges.prompts import Material, gather, reply_schema, system_prompt, user_prompt
from assay.judges.replies import UnreadableError, clean_text, final_text, read_json, read_pattern
from assay.judges.rubric import ABSTAIN, COLUMN, Rubric
from assay.providers import Provider, Request
from assay.records.digests import digest
from assay.records.phrases import Phrase, joined, phrase
from assay.records.results import Citation, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import bare_quote, quotes
from assay.records.text.visible import strip_formatting

_FIRST_WINS = {"first": 1.0, "tie": 0.0, "second": -1.0}
_QUOTABLE = ("reference", "goal", "tool_calls", COLUMN)


class SingleJudge(Judge):
    """Asks one model to apply one rubric."""

    def __init__(self, spec: JudgeSpec, rubric: Rubric, provider: Provider) -> None:
        super().__init__(spec, rubric, [provider])
        self._system = system_prompt(rubric, self.pairwise)
        self._schema = reply_schema(rubric, self.pairwise)
        self._labels = rubric.labels(self.pairwise)

    def identity(self) -> dict[str, Any]:
        layout = user_prompt(self.rubric, Material({"input": "", "answer": ""}, {}))
        return {
            "kind": self.spec.kind,
            "model": self.providers[0].identity(),
            "rubric": digest(self.rubric),
            "prompt": digest([self._system, layout, self._schema]),
            "strip_formatting": self.spec.strip_formatting,
        }

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        """Tell whether both predictions would give the same prompt."""
        if one.answer != other.answer:
            return False
        if all(getattr(one, part) == getattr(other, part) for part in ("retrieved", "earlier_turns", "tool_calls")):
            return True
        return self._gather(case, {"answer": one}) == self._gather(case, {"answer": other})

    def _gather(self, case: Case, answers: Mapping[str, Prediction]) -> Material | None:
        if self.spec.strip_formatting:
            answers = {
                name: structs.replace(one, answer=strip_formatting(one.answer or "")) for name, one in answers.items()
            }
        return gather(self.rubric, case, answers)

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        return await self._vote(case, {"answer": prediction}, side, ask)

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        ahead_vote = partial(self._vote, case, {"first": candidate, "second": baseline}, "candidate_first", ask)
        behind_vote = partial(self._vote, case, {"first": baseline, "second": candidate}, "baseline_first", ask)
        if self.spec.orders == "one":
            if hashlib.blake2b(case.id.encode(), person=b"order").digest()[0] % 2:
                return await ahead_vote()
            vote = await behind_vote()
            return structs.replace(vote, score=None if vote.score is None else 0.0 - vote.score)
        ahead, behind = await ahead_vote(), await behind_vote()
        replies = ahead.replies + behind.replies
        label = f"{ahead.label or '?'}/{behind.label or '?'}"
        if ahead.score is None or behind.score is None:
            broken = ahead if ahead.score is None else behind
            return Result(None, broken.unknown, "judge", broken.detail, label, replies=replies)
        mean = (ahead.score - behind.score) / 2
        if ahead.score != -behind.score:
            detail = " / ".join(filter(None, (ahead.detail, behind.detail)))
            return Result(None, Unknown.ORDER_DISAGREEMENT, "judge", detail, label, mean, replies=replies)
        return Result(mean + 0.0, None, "judge", ahead.detail, label, citation=ahead.citation, replies=replies)

    async def _vote(self, case: Case, answers: Mapping[str, Prediction], view: str, ask: Ask) -> Result:
        """Make one call and read its verdict. For a pair, the score is the first answer's."""
        material = self._gather(case, answers)
        if material is None:
            return _missing(self.rubric, case, answers)
        user = user_prompt(self.rubric, material)
        request = Request(
            self._system, user, self._schema, case_id=case.id, view=view, answer=material.sections.get("answer")
        )
        reply = await ask(self.providers[0], request)
        try:
            text = final_text(reply, user)
            if self.rubric.reply:
                shown = "\n".join(material.sections.values())
                fields = {"label": read_pattern(text, self.rubric.reply, self._labels, shown), "reason": text}
            else:
                fields = read_json(text, self._labels, user)
        except UnreadableError as error:
            return Result(None, error.cause, "judge", reply.error or "", replies=(reply,))
        label, reason = fields["label"], clean_text(fields.get("reason"))
        if label == ABSTAIN:
            return Result(None, Unknown.ABSTAINED, "judge", reason, label, replies=(reply,))
        score = _FIRST_WINS[label] if self.pairwise else float(self.rubric.passes(label))
        citation = None
        if self.rubric.rules and not self.rubric.reply:
            citation = Citation(*(clean_text(fields.get(name)) for name in Citation.__struct_fields__))
            if flaw := self._flaw_in(citation, material, must_name_rule=not self.pairwise and not score):
                unusable = Result(None, Unknown.INVALID_CITATION, "judge", "", label, None, citation, (reply,))
                return unusable.because(joined([flaw, reason]))
        level = float(label) if label.isdecimal() else None
        return Result(
            score, None, "judge", reason, label, level, None if citation == Citation() else citation, (reply,)
        )

    def _flaw_in(self, citation: Citation, material: Material, must_name_rule: bool) -> Phrase | None:
        """Say which of the cited rule, passage and quotation does not exist. Calibration tests whether they are apt."""
        if must_name_rule and not citation.rule:
            return phrase(
                "the reply fails the answer but has no 'rule', which must be one of {rules}",
                rules=", ".join(self.rubric.rules),
            )
        if citation.rule and citation.rule not in self.rubric.rules:
            return phrase("the reply's 'rule' is not one of {rules}", rules=", ".join(self.rubric.rules))
        sources = {name: text for name, text in material.sections.items() if name.startswith(_QUOTABLE)}
        sources |= material.evidence
        if citation.evidence_id:
            if (name := citation.evidence_id.strip("[]")) not in sources:
                return phrase("the reply's 'evidence_id' names nothing that the judge was shown")
            sources = {name: sources[name]}
        if bare_quote(citation.quote) and not any(quotes(text, citation.quote) for text in sources.values()):
            return phrase("the reply's 'quote' is not in the evidence that it cites")
        return None


def _missing(rubric: Rubric, case: Case, answers: Mapping[str, Prediction]) -> Result:
    """Return the result of a case that cannot be judged, naming the column or the tool record that it lacks."""
    result = Result(unknown=Unknown.MISSING_EVIDENCE, source="judge")
    if blank := [name for name, text in case_columns(rubric, case).items() if not text]:
        return result.because(phrase("the rubric needs {field}, which is blank or absent", field=blank[0]))
    if rubric.needs_tools:
        if any(answer.tool_calls is None for answer in answers.values()):
            return result.because(phrase("no 'tool_calls' were recorded; an empty list says that there were none"))
        if not all(tool_log(rubric, answer).text for answer in answers.values()):
            return result.because(phrase("no tool call has a 'result'"))
    return result
