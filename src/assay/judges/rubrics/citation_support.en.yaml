name: citation_support
version: "1"
criterion: >-
  Each passage that the answer cites supports the statement that cites it. A citation names a passage by its id, or by
  its place in the evidence, counted from 1. Citations listed apart from the text belong to the whole answer.
aspect: cited
needs: [evidence]
rules:
  S-01: The cited passage must itself support the statement. Support in a passage that is not cited does not count.
  S-02: A cited passage must exist in the evidence.
  S-03: An answer that states facts must cite at least one passage.
anchors:
  pass: There is a citation, and every citation supports its statement.
  fail: A citation is missing, invented, or points to a passage that does not say this.
examples:
  - {evidence: "[A] Lockers cost 2 euros. [B] The pool opens at 7.", answer: "It opens at 7 [B].", label: pass}
  - {evidence: "[A] Lockers cost 2 euros. [B] The pool opens at 7.", answer: "It opens at 7 [A].", label: fail, reason: A is about lockers (S-01).}
