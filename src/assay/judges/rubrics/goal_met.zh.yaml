name: goal_met
version: "1"
criterion: 到这条回答结束时，用户的目标已经达成。目标以用例给出的为准；没有给出时，以用户在对话中提出的要求为准。
needs: [goal]
rules:
  M-01: 目标的每一部分都必须达成，并符合用户提出的条件。用户改了主意的，以最后的意愿为准。
  M-02: 只有工具的结果表明成功，操作才算完成，无论助手怎么说，也无论用户显得多满意。
  M-03: 目标是了解某件事的，助手必须已经告知，且不得与工具的结果矛盾。
  M-04: 道歉、承诺、追问或转人工都不算达成目标，即使这样回应是恰当的。
anchors:
  pass: 目标全部达成。
  fail: 目标有未达成的部分。
  abstain: 结论取决于一项据称已完成的操作，而记录无法证实：材料中没有 tool_calls，调用的结果没有记录，或该操作发生在之前的轮次而其调用没有列出。
examples:
  - {input: 把送货改到周五。, evidence: '[T1] reschedule {"day":"周五"} result: 已改期', answer: 已改为周五送达。, label: pass}
  - {input: 把送货改到周五。, evidence: '[T1] reschedule {"day":"周五"} result: 没有空档', answer: 抱歉，周五已经约满了。, label: fail, reason: 回答属实，但送货没有改期（M-04）。}
