"""`assay data duplicates`: cases that ask the same thing, and groups that follow from them."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from assay.datasets.cases import Cases, Source, read_cases, refuse_overwrite
from assay.datasets.similarity import (
    DEFAULT_COSINE,
    DEFAULT_SIMILARITY,
    Clusters,
    Embedder,
    NearIndex,
    bare,
    merged_groups,
    nearest,
    same_key,
)
from assay.files.writing import check_writable, write_rows
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case
from assay.runs.scoring.workers import Progress, no_progress
from assay.suite.sources import PathLike

Likeness = Literal["exact", "near", "paraphrase"]
_PARAPHRASES_EACH = 5


class Pair(Struct, frozen=True, gc=False):
    first: str
    second: str
    kind: Likeness
    similarity: float


class Duplicates(Struct, frozen=True):
    cases: int
    pairs: list[Pair]
    clusters: list[list[str]]
    """The ids in each cluster, with the largest cluster first."""
    groups_before: int
    groups_after: int


def question_of(cases: Cases, line: int, case: Case) -> str:
    """Return a case's question, or raise an error if it has none."""
    if not case.input.strip():
        raise InputError(t("This case has no 'input' to compare."), cases.table.path, line)
    return case.input


def check_likeness(similarity: float, cosine: float) -> None:
    """Raise an error if a threshold of similarity is out of range."""
    if not (0.5 <= similarity <= 1 and 0 < cosine <= 1):
        raise InputError(t("The similarity must lie between 0.5 and 1, and the cosine between 0 and 1."))


def find_duplicates(
    file: Source,
    *,
    similarity: float = DEFAULT_SIMILARITY,
    paraphrases: bool = False,
    model: str | None = None,
    cosine: float = DEFAULT_COSINE,
    out: PathLike | None = None,
    progress: Progress = no_progress,
) -> Duplicates:
    """Find the cases that ask the same thing, as in `assay.find_duplicates("cases.csv").clusters`.

    With `out`, it also copies the cases there, each with a `group_id` that its duplicates share.
    """
    check_likeness(similarity, cosine)
    cases, ids, groups, questions = read_cases(file), [], [], []
    if out is not None:
        refuse_overwrite(Path(out), cases.table.path)
        check_writable(Path(out))
    for line, _, case in cases:
        ids.append(case.id)
        groups.append(case.group)
        questions.append(question_of(cases, line, case))
    texts = list(map(bare, questions))
    links: dict[tuple[int, int], tuple[Likeness, float]] = dict.fromkeys(same_key(texts), ("exact", 1.0))
    distinct = sorted(set(range(len(ids))) - {copy for _, copy in links})
    for one, other, value in NearIndex([texts[at] for at in distinct], similarity).pairs():
        links[distinct[one], distinct[other]] = "near", value
    if paraphrases:
        vectors = Embedder(model, progress).embed([questions[at] for at in distinct])
        for one, other, value in nearest(vectors, vectors, cosine, _PARAPHRASES_EACH):
            links.setdefault((distinct[min(one, other)], distinct[max(one, other)]), ("paraphrase", value))
    clusters: dict[int, list[str]] = {}
    for label, id_ in zip(Clusters(len(ids), links).roots().tolist(), ids, strict=True):
        clusters.setdefault(label, []).append(id_)
    merged = merged_groups(groups, links)
    if out is not None:
        rows = (cases.with_field(row, "group_id", group) for (_, row, _), group in zip(cases, merged, strict=True))
        write_rows(Path(out), rows)
    return Duplicates(
        len(ids),
        [Pair(ids[one], ids[other], kind, round(value, 3)) for (one, other), (kind, value) in links.items()],
        sorted((members for members in clusters.values() if len(members) > 1), key=len, reverse=True),
        len(set(groups)),
        len(set(merged)),
    )
