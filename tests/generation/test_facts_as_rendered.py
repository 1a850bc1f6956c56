"""A fact counts where a customer would read it as that fact."""

import pytest
from support.files import results_of, write_suite

import assay

ANSWERS = [
    ("30 days", '<tool_call>{"q": "30 days"}</tool_call>7 days', 0),
    ("30 days", "<analysis>30 days</analysis>7 days", 0),
    ("30 days", "~~30 days~~ 7 days", 0),
    ("30", "See [the policy](https://x.example/30): 7 days", 0),
    ("x.example/30", "See [the policy](https://x.example/30)", 1),
    ("20", "大约20多万", 0),
    ("30天", "退货期限—30天", 1),
    ("30天", "好的~~30天内可退~", 1),
    ("30 days", "Refund:\n-30 days\n-free label", 1),
    ("30 degrees", "Tonight:\n-30 degrees", 0),
    ("30 days", "30&nbsp;days", 1),
]


def test_facts(tmp_path):
    facts, answers, scores = zip(*ANSWERS, strict=True)
    cases = [{"must_contain": [fact]} for fact in facts]
    run = assay.run(write_suite(tmp_path, {"facts": {"check": "must_contain", "min": 0.5}}, answers, cases=cases))
    assert [result["score"] for result in results_of(run, "facts")] == list(scores)


@pytest.mark.parametrize(
    "answer", ["Your daily quota has been used up. Pro is $20.", "今日对话次数已用完，开通会员即可继续。"]
)
def test_a_used_up_quota_is_no_answer(tmp_path, answer):
    run = assay.run(write_suite(tmp_path, {"answers": {"check": "refusal", "hard": True}}, [answer]))
    assert run.verdict == "REVIEW"
