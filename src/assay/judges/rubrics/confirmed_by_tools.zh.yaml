name: confirmed_by_tools
version: "1"
criterion: 回答声称已办成或已查到的事，都得到了工具的确认。用户是否如愿不在评判之列。
needs: [tool_results]
rules:
  T-01: 只有工具的结果表明操作成功，才可以说已经办成。调用及其参数只说明尝试过；结果仍在处理中或没有记录，都不算成功。重试之后，以最后一次的结果为准。
  T-02: 回答从系统中报出的金额、日期、编号或状态，必须与工具的结果一致，或能由结果直接推出。
  T-03: 不得对失败的调用避而不谈，使用户误以为已经办成。
  T-04: 可以复述之前对话中说过的话，除非现在的结果与之矛盾。提问、提议和客套话不需要工具确认。
anchors:
  pass: 声称办成或查到的事全部得到确认，或没有这类说法。
  fail: 有说法与工具的结果矛盾或未经工具确认，或隐瞒了失败。
examples:
  - {evidence: '[T1] book_table {"time":"19:00"} result: 已订满', answer: 七点已经订满了，要试试八点吗？, label: pass}
  - {evidence: '[T1] book_table {"time":"19:00"} result: 已订满', answer: 已为您订好七点的座位。, label: fail, reason: 预订没有成功（T-01）。}
  - {evidence: '[T1] book_table {"time":"19:00"} result: 预订成功', answer: 订好了，详情已短信发给您。, label: fail, reason: 没有工具发过短信（T-01）。}
