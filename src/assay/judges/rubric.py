"""Rubrics: one criterion, with its rules, anchors and examples."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from assay.files.document import Document
from assay.judges.certificates.files import judge_file, read_certificate
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import Language, t
from assay.records.policy import Aspect
from assay.records.text import fold

BUILT_IN = Path(__file__).parent / "rubrics"
ENTRY_POINTS = "assay.rubrics"
ABSTAIN = "abstain"
PAIR_LABELS = ("first", "second", "tie")
PLACEHOLDER = lazy_pattern(r"\{\{\s*(\w+|case\.[^{}\s]+(?: [^{}\s]+)*)\s*\}\}")
COLUMN = "case."
"""This prefix names a column of the case, in `needs` or in a prompt."""

_MATERIAL = ("evidence", "contexts", "reference", "tool_calls", "goal")
_CATEGORY = lazy_pattern(r"[^\W\d_]\w{0,31}")
# Sheets and gold files give these words a meaning of their own.
_RESERVED = {
    *("left", "right", "minor", "major", "severe", "unknown", "insufficient", "insufficient_evidence"),
    *("na", "nan", "null", "inf", "infinity", "通过", "不通过", "持平", "平", "平局", "证据不足", "弃判"),
    *("左", "左侧", "左边", "左侧回答", "右", "右侧", "右边", "右侧回答", "轻微", "较重", "严重"),
}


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
    needs: tuple[str, ...] | None = None
    """What the judge is shown, and cannot do without. By default it sees whatever evidence and reference there is."""
    aspect: Aspect | None = None
    rules: dict[str, str] = {}
    anchors: dict[str, str] = {}
    pass_at: int | None = None
    examples: tuple[Example, ...] = ()
    prompt: str | None = None
    reply: ReplyFormat | None = None
    passing: tuple[str, ...] = ()
    """The categories that pass. With it, the names of the `anchors` are the labels."""
    guidelines: tuple[str, ...] = ()
    """Plain sentences on how to apply the criterion. Unlike rules, they are never cited."""

    @property
    def wanted(self) -> tuple[str, ...] | None:
        """What the rubric asks to be shown: the fields of its own prompt, or else its `needs`."""
        return self.needs if self.prompt is None else tuple(PLACEHOLDER.findall(self.prompt))

    @property
    def needs_tools(self) -> bool:
        """Whether an answer can be judged only if its tool calls were recorded."""
        return not {"tool_calls", "tool_results"}.isdisjoint(self.wanted or ())

    @property
    def categories(self) -> tuple[str, ...]:
        """The named categories, as the rubric lists them. Any other rubric has none."""
        return tuple(label for label in self.anchors if label != ABSTAIN) if self.passing else ()

    @property
    def levels(self) -> list[int]:
        """The levels of an ordinal rubric, lowest first. Any other rubric has none."""
        return sorted(int(label) for label in self.anchors if label.isdecimal())

    @property
    def point_labels(self) -> tuple[str, ...]:
        """The labels that one answer can earn."""
        return self.categories or tuple(map(str, self.levels)) or ("pass", "fail")

    def labels(self, pairwise: bool) -> tuple[str, ...]:
        """Return every label that a judge may give."""
        return (*(PAIR_LABELS if pairwise else self.point_labels), ABSTAIN)

    def passes(self, label: str) -> bool:
        """Tell whether a label counts as a pass."""
        if self.pass_at is not None and label.isdecimal():
            return int(label) >= self.pass_at
        return label == "pass" or label in self.passing


def load_rubric(given: str | Rubric, folder: Path, language: Language, pairwise: bool, judge: str = "") -> Rubric:
    """Load and check a rubric from a built-in name, a file or an inline definition.

    A built-in name means the newest version on which `judge` has qualified, or else the newest of all.
    """
    if isinstance(given, Rubric):
        return _checked(given, None, language, pairwise)
    versions = []
    for path in _find(given, folder, language):
        document = Document.load(path)
        versions.append(_checked(document.convert(document.data, Rubric), path, language, pairwise))
    certified = _certified_rubrics(folder, judge) if judge and len(versions) > 1 else []
    return next((rubric for rubric in versions if digest(rubric) in certified), versions[0])


def _checked(rubric: Rubric, path: Path | None, language: Language, pairwise: bool) -> Rubric:
    if problem := _category_problem(rubric) or _problem(rubric, pairwise):
        raise InputError(problem, path)
    return structs.replace(rubric, language=rubric.language or language)


def _certified_rubrics(folder: Path, judge: str) -> list[object]:
    """Return the digest of each rubric on which a judge has qualified."""
    current, digests = judge_file(folder, judge), []
    for path in (current, *(current.parent / "earlier").glob(f"{current.stem}.*.json")):
        # A missing or damaged certificate is reported where the judge's standing is worked out.
        with suppress(InputError):
            certificate = read_certificate(path)
            if certificate.outcome in ("qualified", "flags"):
                digests.append(certificate.identity.get("rubric"))
    return digests


def _find(name: str, folder: Path, language: Language) -> list[Path]:
    """Return the files that a name can mean, newest version first."""
    if name.lower().endswith((".yaml", ".yml", ".json")):
        return [folder / name]
    files = {path.name.partition(".")[0]: path for path in BUILT_IN.glob(f"*.{language}.yaml")}
    built_in = {*files, *(versioned.partition("@")[0] for versioned in files)}
    if name in built_in:
        meant = [versioned for versioned in files if name in (versioned, versioned.partition("@")[0])]
        return [files[each] for each in sorted(meant, key=lambda each: -int(each.partition("@")[2] or 0))]
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if name in plugins.names:
        return [Path(plugins[name].load())]
    raise InputError(t("Unknown rubric '{name}'. {hint}", name=name, hint=suggestion(name, built_in | plugins.names)))


def _category_problem(rubric: Rubric) -> str | None:
    categories, taken = rubric.categories, {*_RESERVED, *PAIR_LABELS, "pass", "fail"}
    if not rubric.passing:
        named = [label for label in rubric.anchors if label not in (*taken, ABSTAIN) and not label.isdecimal()]
        if len(named) > 1:
            return t("To use '{label}' as a category, list the categories that pass under 'passing'.", label=named[0])
        return None
    for name in categories:
        if name in taken or name != fold(name) or not _CATEGORY.fullmatch(name):
            return t(
                "'{label}' cannot name a category. Use one short word in lower case that is not already a label, "
                "such as wrong_policy.",
                label=name,
            )
        if not rubric.anchors[name].strip():
            return t("The category {label} needs words that say what belongs in it.", label=name)
    if not set(rubric.passing) < set(categories):
        return t("'passing' must list some of the categories under 'anchors', and not all of them.")
    return None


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
    known = (*_MATERIAL, "tool_results")
    if unknown := _first_unknown(rubric.needs or (), known):
        return t("'needs' names an unknown field '{name}'. {hint}", name=unknown, hint=_hint(unknown, known))
    return None if rubric.prompt is None else _prompt_problem(rubric.prompt, pairwise)


def _prompt_problem(prompt: str, pairwise: bool) -> str | None:
    answers = ("first", "second") if pairwise else ("answer",)
    known = ("conversation", "input", *_MATERIAL, *answers)
    names = PLACEHOLDER.findall(prompt)
    if unknown := _first_unknown(names, known):
        return t("The prompt names an unknown field '{name}'. {hint}", name=unknown, hint=_hint(unknown, known))
    if absent := next((name for name in answers if name not in names), None):
        return t("The prompt never shows {field}.", field="{{" + absent + "}}")
    return None


def _first_unknown(names: Sequence[str], known: Sequence[str]) -> str | None:
    return next((name for name in names if name not in known and not name.startswith(COLUMN)), None)


def _hint(name: str, known: Sequence[str]) -> str:
    return f"{suggestion(name, known)} {t('For a column of the case, write {field}.', field=COLUMN + name)}"
