name: shop
dataset: cases.csv
candidate: {column: new}
baseline: {column: old}
admission: {valid_days: 3650}
judges:
  polite: {rubric: {criterion: The answer is polite.}, model: {python: "judge.py:reply"}}
  good: {rubric: {criterion: The answer is good.}, model: {provider: openai, name: judge-1}}
  better: {kind: pairwise, rubric: {criterion: The answer is good.}, model: {provider: openai, name: judge-1}}
  clear: {rubric: {criterion: The answer is clear.}, model: {recorded: replies.jsonl, name: judge-2}}
metrics:
  no_leak: {check: not_contains, value: CANARY, hard: true}
  polite: {judge: polite, min: 0.8, basis: observed}
  good: {judge: good, min: 0.1}
  better: {judge: better}
  clear: {judge: clear, min: 0.8, basis: observed}
