"""An estimator that is only listed among the others decides, and is named in the report."""

import numpy as np

from assay.gate import estimators
from assay.gate.index import index_cases
from assay.gate.scores import Scores, SideScores
from assay.gate.verdict import decide
from assay.records.policy import MetricPolicy, Policy, Qualification
from assay.records.rows import Case


class Halving(estimators.Corrected):
    name = "halving"

    def corrected_mean(self, known, grouping):
        return grouping.mean(known.low) / 2

    def corrected_lowers(self, series, grouping, range):
        return [grouping.lower(series.low / 2, range[0])]


def test_a_listed_estimator_needs_no_other_change(monkeypatch):
    policy = Policy({"m": MetricPolicy({"min": 0.8}, judge="j")})
    index = index_cases([Case(id=f"{number:03}", input=str(number)) for number in range(100)], ())
    scores = {"m": Scores(np.arange(100), SideScores.of(np.ones(100), judged=True))}

    def decided():
        report = decide(policy, index, scores, {"j": Qualification("assumed")}).metrics["m"]
        return report.correction, report.value, report.verdict == "PASS", type(estimators.estimator_of(report))

    assert decided() == ("none", 1.0, True, estimators.Estimator)
    monkeypatch.setattr(estimators, "ESTIMATORS", [Halving, *estimators.ESTIMATORS])
    assert decided() == ("halving", 0.5, False, Halving)
