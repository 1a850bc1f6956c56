"""Where a review stands: whether labels can still help, and about how many it will take."""

from dataclasses import dataclass

from assay.records.messages import t
from assay.records.report import Report


@dataclass(frozen=True, repr=False)
class Outlook:
    """A run under all the labels given so far, whether or not a report has been written from them."""

    report: Report
    """What deciding again would give now."""
    readings: int
    """About how many more answers people will read before the verdict is settled."""
    most: int
    """How many answers could still matter. It is 0 when no label can help."""
    metrics: tuple[str, ...]
    """The metrics that those answers belong to."""
    has_news: bool
    """Labels, explanations or certificates have come since the last report, so the run can be decided again."""

    @property
    def can_help(self) -> bool:
        """Whether more labels could change the verdict, so that a queue is worth offering."""
        return self.most > 0

    @property
    def sentence(self) -> str:
        """What is left to read, or why nothing is, in the reader's language."""
        verdict = self.report.verdict
        if self.can_help:
            return f"{self._work_left()} {self._limit()}".rstrip()
        if verdict == "REVIEW":
            return t("No further label can turn this REVIEW into a PASS.")
        return t("The verdict is settled: {verdict}. Nothing more needs reading.", verdict=verdict)

    def __repr__(self) -> str:
        return f"<Outlook {self.report.verdict}: {self.sentence}>"

    def _work_left(self) -> str:
        if self.readings >= self.most:
            return t("Answers left to read: at most {most}.", most=self.most)
        return t(
            "Answers left to read: about {count}, and at most {most}. Reading stops once the verdict is settled.",
            count=self.readings,
            most=self.most,
        )

    def _limit(self) -> str:
        if all(reason.metric in self.metrics for reason in self.report.reasons):
            return ""
        return t("Labels alone will not give a PASS: the report has other reasons too.")
