"""A judge that needs no key: each sentence of the answer must follow from the evidence, by an entailment model."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from math import log
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from assay.checks.evidence import all_evidence
from assay.files.spool import file_digest
from assay.judges.base import Ask
from assay.judges.claims import MAX_CLAIMS, ClaimwiseJudge, no_verdict, verdict
from assay.judges.prompts import evidence_by_id
from assay.providers import ModelSpec, Provider, Request
from assay.providers.hub import MODEL_FILES, load_model, loading, model_folder
from assay.providers.pacing import ms_since
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.results import Claim, Reply, Result, Side, Unknown
from assay.records.rows import Case, Prediction, Usage, citable_names, seen_evidence
from assay.records.text import estimate_tokens, sentences, shorten
from assay.records.text.marks import without_marks
from assay.records.text.visible import reads_as_written, strip_formatting, without_list_numbers
from assay.records.text.words import words

METHOD = 1
"""Part of the judge's identity. Raise it with any change that could let through an answer that failed before."""
_PREMISE_TOKENS = 120
_PREMISE_SENTENCES = 3
_PIECE = lazy_pattern(r".{1,300}(?:\s+|$)|.{1,120}", re.S)
_FIGURE = lazy_pattern(r"\d")
_COUNT_OF_ITEMS = lazy_pattern(
    r"\b\d+ (?:\w+ )?(?:steps|ways|options|tips|reasons|things|points)\b|\d+ ?[个种点条步]", re.I
)
_COURTESY = {"sure", "certainly", "of course", "thanks", "thank you", "hello", "hi", "您 好", "你 好", "好 的", "谢 谢"}

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Entailment(msgspec.Struct, frozen=True):
    """The probabilities that a premise entails and contradicts a claim."""

    entailment: Probability
    contradiction: Probability = 0.0


class _Premise(NamedTuple):
    text: str
    best_sentence: str
    evidence_id: str


class EntailmentJudge(ClaimwiseJudge):
    """Scores an answer by its weakest sentence, kept in `Result.raw`, so true ones cannot outweigh a false one."""

    calls_per_answer = 2
    gives_probability = True

    @property
    def _threshold(self) -> float:
        return self.spec.pass_at or 0.5

    def identity(self) -> dict[str, Any]:
        model = self.providers[0].identity()
        return {"kind": self.spec.kind, "model": model, "method": METHOD, "pass_at": self._threshold}

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        passages = seen_evidence(case, prediction)
        if not (evidence := evidence_by_id(all_evidence(case, prediction))):
            return no_verdict(Unknown.MISSING_EVIDENCE)
        statements = _statements(without_marks(prediction.answer or "", citable_names(passages)))
        if not 0 < len(statements) <= MAX_CLAIMS:
            return no_verdict(Unknown.INPUT_TOO_LONG if statements else Unknown.NO_CLAIMS)
        premises = list(map(_Evidence(evidence).premise_for, statements))
        replies: list[Reply] = []

        async def infer(texts: Mapping[int, str]) -> dict[int, Entailment]:
            pairs = msgspec.json.encode([(text, statements[at]) for at, text in texts.items()]).decode()
            replies.append(await ask(self.providers[0], Request("", pairs, case_id=case.id, view=side)))
            return dict(zip(texts, msgspec.json.decode(replies[-1].text, type=list[Entailment]), strict=True))

        try:
            chances = await infer({at: premise.text for at, premise in enumerate(premises)})
            # Small models lose even a copied sentence among others, so an undecided claim gets its best match alone.
            narrower = {
                at: premise.best_sentence
                for at, premise in enumerate(premises)
                if self._verdict(chances[at]) == "unsupported" and premise.best_sentence != premise.text
            }
            for at, chance in (await infer(narrower) if narrower else {}).items():
                chances[at] = max(chances[at], chance, key=lambda found: found.entailment)
        except ValueError:
            return no_verdict(replies[-1].problem or Unknown.UNREADABLE, replies, statements)
        claims = list(map(self._claim, statements, premises, chances.values()))
        weakest = min(chance.entailment for chance in chances.values())
        return verdict(weakest >= self._threshold, weakest, claims, replies)

    def _verdict(self, chance: Entailment) -> Literal["supported", "unsupported", "contradicted"]:
        if chance.entailment >= self._threshold:
            return "supported"
        return "contradicted" if chance.contradiction > 0.5 else "unsupported"

    def _claim(self, text: str, premise: _Premise, chance: Entailment) -> Claim:
        found = self._verdict(chance)
        quote = "" if found == "supported" else shorten(premise.text, 300)
        return Claim(text, found, premise.evidence_id, quote, chance.entailment)


def _statements(answer: str) -> list[str]:
    """Return every sentence but questions, greetings, and a lead-in to a list that states no figure."""
    parts = sentences(without_list_numbers(strip_formatting(answer)))
    return [part for part in parts if _may_claim(part) and " ".join(words(part)) not in {"", *_COURTESY}]


def _may_claim(sentence: str) -> bool:
    if not sentence.endswith((":", "：")):
        return not sentence.endswith(("?", "？"))
    # Runs from before 0.3.0 left out every lead-in, and are verified as they were scored.
    return bool(_FIGURE.search(_COUNT_OF_ITEMS.sub("", sentence))) and not reads_as_written()


class _Evidence:
    """Entailment models are trained on short premises, so long evidence is cut to what shares the claim's words."""

    def __init__(self, passages: Mapping[str, str]) -> None:
        self._pieces = [
            (name, piece.strip())
            for name, text in passages.items()
            for sentence in sentences(text)
            for piece in _PIECE.findall(sentence)
        ]
        self._stems = [_stems(piece) for _, piece in self._pieces]
        self._sizes = [estimate_tokens(piece) for _, piece in self._pieces]
        counts = Counter(stem for stems in self._stems for stem in stems)
        self._rarity = {stem: log(1 + len(self._pieces) / count) for stem, count in counts.items()}

    def premise_for(self, claim: str) -> _Premise:
        """Choose the sentences of the evidence that a claim is tested against."""
        chosen = self._covering(_stems(claim))
        name, best = self._pieces[chosen[0]]
        if sum(self._sizes) <= _PREMISE_TOKENS:
            chosen = list(range(len(self._pieces)))
        return _Premise(" ".join(self._pieces[at][1] for at in sorted(chosen)), best, name)

    def _covering(self, wanted: set[str]) -> list[int]:
        chosen: list[int] = []
        room = _PREMISE_TOKENS
        while len(chosen) < _PREMISE_SENTENCES:
            gains = {
                at: round(sum(self._rarity[stem] for stem in stems & wanted), 6)
                for at, stems in enumerate(self._stems)
                if not chosen or (self._sizes[at] <= room and stems & wanted)
            }
            if not gains:
                break
            chosen.append(best := max(gains, key=gains.__getitem__))
            wanted, room = wanted - self._stems[best], room - self._sizes[best]
        return chosen


def _stems(text: str) -> set[str]:
    return {word[:6] for word in words(text)}


_BATCH = 8
_MOST_TOKENS = 512


class EntailmentModel(Provider):
    """A local model as a provider, so that its replies are stored like any other.

    A request is a JSON list of [premise, claim] pairs, and the reply lists each pair's probabilities.
    """

    computes = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        if not spec.name or spec.provider or spec.python or spec.recorded or spec.base_url:
            raise InputError(t("An entailment judge's model has only a 'name': a folder, or a model on the hub."))
        self._name, self._beside = spec.name, folder
        # One request at a time: PyTorch itself spreads each over all cores.
        self._worker = ThreadPoolExecutor(1)

    @cached_property
    def _folder(self) -> Path:
        return model_folder(self._name, self._beside)

    @cached_property
    def _digest(self) -> str:
        return digest(
            {path.name: file_digest(path) for kind in MODEL_FILES for path in sorted(self._folder.glob(kind))}
        )

    def identity(self) -> dict[str, Any]:
        return {"provider": "local", "name": self._name, "files": self._digest}

    def prepare(self) -> None:
        """Check the model's labels. Its weights are loaded later, and only if some reply is not in the store."""
        self._labels  # noqa: B018

    @cached_property
    def _labels(self) -> dict[str, int]:
        """Find the number of each label, since models order them differently."""
        with loading(self._name):
            config = msgspec.json.decode((self._folder / "config.json").read_bytes())
            found = {label.lower(): int(number) for number, label in config.get("id2label", {}).items()}
        if "entailment" not in found or len(found) < 2:
            raise InputError(t("'{name}' is not an entailment model: it has no label 'entailment'.", name=self._name))
        return {label: found[label] for label in ("entailment", "contradiction") if label in found}

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return load_model(self._name, self._folder, "AutoModelForSequenceClassification")

    async def complete(self, request: Request) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._infer, request.user)

    def _infer(self, prompt: str) -> Reply:
        import torch

        tokenizer, model = self._loaded
        started, pairs = time.perf_counter(), msgspec.json.decode(prompt)
        encoded = [tokenizer(premise, claim, verbose=False) for premise, claim in pairs]
        sizes = [len(pair["input_ids"]) for pair in encoded]
        if max(sizes) > min(tokenizer.model_max_length, _MOST_TOKENS):
            return Reply(problem=Unknown.INPUT_TOO_LONG)
        chances: list[list[float]] = []
        with torch.inference_mode():
            for start in range(0, len(encoded), _BATCH):
                batch = tokenizer.pad(encoded[start : start + _BATCH], return_tensors="pt")
                chances += model(**batch).logits.softmax(-1).tolist()
        named = [{label: round(row[number], 6) for label, number in self._labels.items()} for row in chances]
        return Reply(
            msgspec.json.encode(named).decode(),
            model=self._name,
            usage=Usage(sum(sizes), 0),
            latency_ms=ms_since(started),
        )
