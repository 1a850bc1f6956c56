"""What a judge is shown of one case, fenced off as untrusted text."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from assay.judges.rubric import PLACEHOLDER, Rubric
from assay.records.rows import Case, Passage, Prediction, seen_evidence


@dataclass(frozen=True, slots=True)
class Material:
    sections: Mapping[str, str]
    evidence: Mapping[str, str]
    """The text of each passage, by the id that the judge may cite."""

    def fenced(self) -> dict[str, str]:
        """Each section between two marks. They hold a digest of all the text, so no text can forge one."""
        mark = hashlib.blake2b("\0".join(self.sections.values()).encode(), digest_size=6).hexdigest()
        return {name: f"<<<{name} {mark}>>>\n{text}\n<<<end {mark}>>>" for name, text in self.sections.items()}


def gather(rubric: Rubric, case: Case, answers: Mapping[str, Prediction]) -> Material | None:
    """The material for one answer, or for `first` and `second`. None if something that the rubric needs is missing."""
    needs: Sequence[str] | None = rubric.needs
    if rubric.prompt is not None:
        needs = PLACEHOLDER.findall(rubric.prompt)
    sections = _conversations(answers) | ({"input": case.input} if case.input else {})
    citable: dict[str, str] = {}
    seen = {name: seen_evidence(case, prediction) for name, prediction in answers.items()}
    shared = all(passages == next(iter(seen.values())) for passages in seen.values())
    if needs is not None and "contexts" in needs:
        sections["contexts"] = _listing(case.contexts, citable)
    if needs is None or "evidence" in needs:
        if shared or rubric.prompt is not None:
            sections["evidence"] = _listing(
                list(dict.fromkeys(p for passages in seen.values() for p in passages)), citable
            )
        else:
            sections |= {f"evidence_for_{name}": _listing(passages, citable) for name, passages in seen.items()}
    if needs is None or "reference" in needs:
        sections["reference"] = (case.ground_truth or "").strip()
    if needs is not None and not all(sections.values()):
        return None
    present = {name: text for name, text in sections.items() if text}
    return Material(present | {name: prediction.answer or "" for name, prediction in answers.items()}, citable)


def _conversations(answers: Mapping[str, Prediction]) -> dict[str, str]:
    """What was said before the input. The two sides of a pair may each have had their own conversation."""
    said = {
        name: "\n".join(f"{message.role}: {message.content}" for message in prediction.earlier_turns)
        for name, prediction in answers.items()
    }
    shared = len(set(said.values())) == 1
    return {"conversation" if shared else f"conversation_for_{name}": text for name, text in said.items() if text}


def evidence_by_id(passages: Sequence[Passage]) -> dict[str, str]:
    """The bare text of each passage. Empty if there is none, or if some is lost."""
    citable: dict[str, str] = {}
    _listing([Passage(passage.id, passage.text) for passage in passages], citable)
    return citable


def _listing(passages: Sequence[Passage], citable: dict[str, str]) -> str:
    """Empty if any passage is only an id: with part of the evidence lost, a true claim would look unsupported."""
    if any(passage.id and not passage.text.strip() for passage in passages):
        return ""
    lines = []
    for passage in passages:
        if passage.text.strip():
            name = passage.id if passage.id not in ("", passage.text) else f"E{len(citable) + 1}"
            notes = (("scope", passage.scope), ("effective_from", passage.effective_from), ("source", passage.source))
            text = "".join(f"({label}: {note}) " for label, note in notes if note) + passage.text
            citable[name] = f"{citable[name]}\n{text}" if name in citable else text
            lines.append(f"[{name}] {text}")
    return "\n".join(lines)
