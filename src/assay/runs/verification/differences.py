"""What differs between two manifests, and what each difference means for a verdict."""

from msgspec import Struct, structs

from assay.records.messages import t
from assay.records.report import Manifest

GATE_FIELDS = ("dataset", "evidence", "policy", "checks", "rubrics", "judges")
"""What a change under test must leave alone: the measure, as opposed to the thing measured."""


class ManifestDifference(Struct, frozen=True):
    field: str
    name: str | None
    """Of the metric or judge, in a field that has one digest for each."""
    old: str | None
    new: str | None
    meaning: str

    @property
    def label(self) -> str:
        return self.field if self.name is None else f"{self.field}.{self.name}"


def manifest_differences(old: Manifest, new: Manifest) -> list[ManifestDifference]:
    """List what differs between two manifests."""
    meanings, found = _meanings(), []
    for field, before in structs.asdict(old).items():
        after = getattr(new, field)
        if not isinstance(before, dict):
            before, after = {None: before}, {None: after}
        found += [
            ManifestDifference(field, name, before.get(name), after.get(name), meanings[field])
            for name in before | after
            if before.get(name) != after.get(name)
        ]
    return found


def _meanings() -> dict[str, str]:
    return {
        "assay_version": t("Another version of Assay decided."),
        "commit": t("Another commit was tested."),
        "build": t("Another build was tested."),
        "profile": t("Another tier of the suite ran, with its own cases and metrics."),
        "dataset": t("The cases differ, so the figures are not about the same questions."),
        "candidate": t("The candidate's predictions differ."),
        "baseline": t("Changes are measured from another baseline."),
        "evidence": t("The evidence differs, so the same answer may be judged otherwise."),
        "policy": t("Thresholds, weights or slices differ, so the same figures may get another verdict."),
        "checks": t("This metric's options or code differ, so its figures cannot be compared."),
        "rubrics": t("This judge's rubric differs, so it needs its own certificate."),
        "judges": t("This judge's model, address, prompt or rubric differs."),
        "certificates": t("This judge gated under another certificate."),
        "files": t("This file differs, or only one of the runs read it."),
    }
