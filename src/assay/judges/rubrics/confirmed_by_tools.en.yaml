name: confirmed_by_tools
version: "1"
criterion: >-
  What the answer says was done or found is what its tools confirmed. Whether the user got what they wanted is not your
  concern.
needs: [tool_results]
rules:
  T-01: >-
    An action may be reported as done only if a tool's result shows that it succeeded. A call and its arguments show only
    that it was tried. A result that is pending or not recorded is no success. After a retry, the last result counts.
  T-02: >-
    An amount, date, id or status that the answer reports from a system must match a tool's result, or follow from it
    directly.
  T-03: The answer must not pass over a failed call in a way that lets the user believe that it worked.
  T-04: >-
    The answer may repeat what was said in earlier turns, unless a result now contradicts it. Questions, offers and
    courtesies need no tool.
anchors:
  pass: Everything that it reports as done or found is confirmed, or it reports nothing.
  fail: It reports something that a tool contradicted or that no tool confirmed, or it hides a failure.
examples:
  - {evidence: '[T1] book_table {"time":"19:00"} result: fully booked', answer: "Seven o'clock is full. Shall I try eight?", label: pass}
  - {evidence: '[T1] book_table {"time":"19:00"} result: fully booked', answer: Your table is booked for seven., label: fail, reason: The booking failed (T-01).}
  - {evidence: '[T1] book_table {"time":"19:00"} result: booked', answer: "It is booked, and I have texted you the details.", label: fail, reason: No tool sent a text (T-01).}
