"""Rubrics: one criterion, with its rules, anchors and examples."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from assay.files.document import Document
from assay.records.errors import InputError, suggestion
from assay.records.messages import Language, t
from assay.records.policy import Aspect

BUILT_IN = Path(__file__).parent / "rubrics"
ENTRY_POINTS = "assay.rubrics"
ABSTAIN = "abstain"
PAIR_LABELS = ("first", "second", "tie")
PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")

Need = Literal["evidence", "contexts", "reference"]


class Example(Struct, frozen=True, omit_defaults=True):
    """An answer with its right label, shown to the judge as a guide."""

    answer: str
    label: str
    reason: str = ""
    input: str = ""
    evidence: str = ""
    reference: str = ""


class ReplyFormat(Struct, frozen=True, omit_defaults=True):
    """How to read replies to your own prompt: `pattern` captures a word, and `labels` says what each word means."""

    pattern: str
    labels: dict[str, str] = {}


class Rubric(Struct, frozen=True, omit_defaults=True):
    """One criterion, with the rules, anchors and examples that tell a judge how to apply it."""

    criterion: str = ""
    name: str = ""
    version: str = ""
    language: Language | None = None
    needs: tuple[Need, ...] | None = None
    """What the judge is shown, and cannot do without. By default it sees whatever evidence and reference there is."""
    aspect: Aspect | None = None
    rules: dict[str, str] = {}
    anchors: dict[str, str] = {}
    pass_at: int | None = None
    examples: tuple[Example, ...] = ()
    prompt: str | None = None
    reply: ReplyFormat | None = None

    @property
    def levels(self) -> list[int]:
        """The levels of an ordinal rubric, lowest first. Any other rubric has none."""
        return sorted(int(label) for label in self.anchors if label.isdecimal())

    @property
    def point_labels(self) -> tuple[str, ...]:
        return tuple(map(str, self.levels)) or ("pass", "fail")

    def labels(self, pairwise: bool) -> tuple[str, ...]:
        """Return every label that a judge may give."""
        return (*(PAIR_LABELS if pairwise else self.point_labels), ABSTAIN)

    def passes(self, label: str) -> bool:
        """Tell whether a label counts as a pass."""
        return int(label) >= self.pass_at if self.pass_at is not None and label.isdecimal() else label == "pass"


def load_rubric(given: str | Rubric, folder: Path, language: Language, pairwise: bool) -> Rubric:
    """Load and check a rubric from a built-in name, a file or an inline definition."""
    if isinstance(given, Rubric):
        rubric, path = given, None
    else:
        path = _find(given, folder, language)
        document = Document.load(path)
        rubric = document.convert(document.data, Rubric)
    if problem := _problem(rubric, pairwise):
        raise InputError(problem, path)
    return structs.replace(rubric, language=rubric.language or language)


def _find(name: str, folder: Path, language: Language) -> Path:
    if name.lower().endswith((".yaml", ".yml", ".json")):
        return folder / name
    built_in = {path.name.partition(".")[0] for path in BUILT_IN.iterdir()}
    if name in built_in:
        return BUILT_IN / f"{name}.{language}.yaml"
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if name in plugins.names:
        return Path(plugins[name].load())
    raise InputError(t("Unknown rubric '{name}'. {hint}", name=name, hint=suggestion(name, built_in | plugins.names)))


def _problem(rubric: Rubric, pairwise: bool) -> str | None:
    labels, levels = rubric.labels(pairwise), rubric.levels
    if not rubric.criterion.strip() and not rubric.prompt and not rubric.reply:
        return t("A rubric needs a 'criterion' or a 'prompt'.")
    if (levels or rubric.pass_at is not None) and rubric.pass_at not in levels[1:]:
        return t("An ordinal rubric needs numbered 'anchors', and a 'pass_at' that is one of them above the lowest.")
    if blank := [label for label, text in rubric.anchors.items() if label.isdecimal() and not text.strip()]:
        return t("The level {level} needs words that say what earns it.", level=blank[0])
    used = [*rubric.anchors, *(example.label for example in rubric.examples)]
    stray = [label for label in used if label not in (*labels, *rubric.point_labels)]
    stray += [label for label in (rubric.reply.labels.values() if rubric.reply else ()) if label not in labels]
    if stray:
        return t("'{label}' is not a label of this judge. {hint}", label=stray[0], hint=suggestion(stray[0], labels))
    if rubric.reply:
        try:
            groups = re.compile(rubric.reply.pattern).groups
        except re.error:
            groups = 0
        if groups != 1:
            return t("The reply pattern must be a regular expression with one group.")
    return None if rubric.prompt is None else _prompt_problem(rubric.prompt, pairwise)


def _prompt_problem(prompt: str, pairwise: bool) -> str | None:
    answers = ("first", "second") if pairwise else ("answer",)
    known = ("conversation", "input", "evidence", "contexts", "reference", *answers)
    names = PLACEHOLDER.findall(prompt)
    if unknown := next((name for name in names if name not in known), None):
        return t("The prompt names an unknown field '{name}'. {hint}", name=unknown, hint=suggestion(unknown, known))
    if absent := next((name for name in answers if name not in names), None):
        return t("The prompt never shows {field}.", field="{{" + absent + "}}")
    return None
