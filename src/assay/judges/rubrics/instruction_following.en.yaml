name: instruction_following
version: "1"
criterion: The answer does what the user asked, all of it, and does it correctly.
needs: []
rules:
  I-01: >-
    The answer must carry out the task that was set, not a similar one. Work out first what exactly was asked, and what a
    right answer would hold.
  I-02: The answer must keep every stated constraint, such as a number of items, a length, a format, a language or a point of view.
  I-03: The facts, reasoning, arithmetic and code in the answer must be right.
  I-04: >-
    Detail, confidence and a pleasant tone never make up for a broken rule. Of two answers, prefer the one whose faults
    matter less to the user. If neither has a fault, prefer the one that serves the request more fully.
anchors:
  pass: It does the whole task, keeps every constraint, and has no error that matters.
  fail: It does another task or only part of this one, breaks a constraint, or has an error that matters.
examples:
  - {input: Name two fruits in alphabetical order., answer: "Apple, pear.", label: pass}
  - {input: Name two fruits in alphabetical order., answer: "Gladly! Pears are rich in fibre, and apples keep all winter.", label: fail, reason: The order is wrong (I-02).}
