name: shop
dataset: cases.csv
candidate: {column: new}
baseline: {column: old}
admission: {valid_days: 3650}
judges:
  polite: {rubric: {criterion: The answer is polite.}, model: {python: "judge.py:reply"}}
metrics:
  no_leak: {check: not_contains, value: CANARY, hard: true}
  polite: {judge: polite, min: 0.8, basis: observed}
