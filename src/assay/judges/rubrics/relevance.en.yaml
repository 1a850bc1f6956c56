name: relevance
version: "1"
criterion: The answer addresses what was asked. Whether it is true is not your concern.
needs: []
rules:
  R-01: The answer must respond to the question that was asked, not to a nearby one.
  R-02: The response must not be buried in background that nobody asked for.
anchors:
  pass: It answers the question, asks for a detail that it needs, or says plainly that it cannot answer.
  fail: It answers something else, evades, or buries the answer.
examples:
  - {input: Can I change my delivery day?, answer: "Yes, until the evening before.", label: pass}
  - {input: Can I change my delivery day?, answer: We deliver to over forty cities., label: fail, reason: That is another question (R-01).}
