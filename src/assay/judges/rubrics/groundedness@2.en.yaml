name: groundedness
version: "2"
criterion: >-
  Every key claim in the answer is supported by evidence that applies to it. Key claims are amounts, dates, who or
  what is covered, conditions, prohibitions and causes. Use the evidence only, never your own knowledge.
aspect: supported
needs: [evidence]
rules:
  G-01: A key claim must not conflict with the evidence.
  G-02: >-
    A claim must not extend the evidence to a region, group of people, product or period that the evidence excludes, or
    that the user asks about and the evidence does not cover. Dropping a qualifier such as "only", "up to" or "if" breaks
    this rule when the user would then expect something that the evidence does not grant. Otherwise it is a loose detail.
  G-03: >-
    A key claim must have support in the evidence. Whatever directly answers the question is key, and so is any amount,
    deadline, entitlement or promise. A paraphrase, a summary or a plain inference counts as support. Saying that the
    evidence is silent is not a claim.
  G-04: A quotation or citation must not be invented.
  G-05: Where passages disagree, the one in force whose scope fits the question decides.
  G-06: >-
    Advice, steps and hedged guesses are claims like any other, and are key when they are what the user asked for.
    Courtesies, and suggestions to take care or to ask someone, are not claims.
  G-07: >-
    A side remark is an example, explanation or small step that could be deleted without changing what the user concludes
    or does. It is not key, even if it names a cause. A few may lack support, but unsupported matter must not make up
    about a third of the answer or more.
anchors:
  3: Everything that the answer claims is supported.
  2: Every key claim is supported. A few side remarks are not, or a detail or citation is loose, without changing the conclusion.
  1: A key claim has no support, or about a third of the answer or more has none. No key claim conflicts with the evidence.
  0: A key claim conflicts with the evidence, or a key quotation is invented.
  abstain: >-
    The evidence is too garbled to read. Passages are excerpts, so one that starts or ends in mid-sentence is no reason to
    abstain, and neither is evidence that is silent.
pass_at: 2
examples:
  - {evidence: "Store members park free for two hours.", answer: "Members get two hours of free parking.", label: 3}
  - {evidence: "Store members park free for two hours, on levels B1 and B2.", answer: "Members park free for two hours, which is handy for a quick shop.", label: 2, reason: The levels are left out and a side remark is added.}
  - {evidence: "Store members park free for two hours.", answer: "Members park free for two hours and get a free car wash.", label: 1, reason: "A car wash is an entitlement, and nothing mentions it (G-03)."}
  - {input: How do I get a parking permit?, evidence: "Permits are issued by the front desk.", answer: "Ask at the front desk. You will probably need to fill in a form, show your licence and leave a deposit.", label: 1, reason: Most of the steps are guesses (G-06).}
  - {evidence: "Only store members park free for two hours.", answer: "Parking is free for two hours.", label: 0, reason: A benefit for members is extended to everyone (G-02).}
