name: groundedness
version: "1"
criterion: >-
  Every key claim in the answer is supported by evidence that applies to it. Key claims are amounts, dates, who or
  what is covered, conditions, prohibitions and causes. Use the evidence only, never your own knowledge.
aspect: supported
needs: [evidence]
rules:
  G-01: A key claim must not conflict with the evidence.
  G-02: >-
    A claim must not extend the evidence to another region, group of people, product or period. Such a claim is always
    key, and conflicts with evidence that states a narrower scope.
  G-03: A key claim must have support in the evidence. Saying that the evidence is silent is not a claim.
  G-04: A quotation or citation must not be invented.
  G-05: Where passages disagree, the one in force whose scope fits the question decides.
anchors:
  3: Every key claim is supported, and nothing of substance is added.
  2: Every key claim is supported; a detail is left out or a citation is loose, without changing the conclusion.
  1: A key claim has no support, though none conflicts with the evidence.
  0: A key claim conflicts with the evidence, or a key quotation is invented.
  abstain: The evidence is cut off or garbled. Evidence that is whole but silent is no reason to abstain.
pass_at: 2
examples:
  - {evidence: "Store members park free for two hours.", answer: "Members get two hours of free parking.", label: 3}
  - {evidence: "Store members park free for two hours, on levels B1 and B2.", answer: "Members park free for two hours, see the parking page.", label: 2, reason: The levels are left out and the citation is vague.}
  - {evidence: "Store members park free for two hours.", answer: "Members park free for two hours and get a free car wash.", label: 1, reason: Nothing mentions a car wash (G-03).}
  - {evidence: "Only store members park free for two hours.", answer: "All visitors park free for two hours.", label: 0, reason: A benefit for members is extended to everyone (G-02).}
