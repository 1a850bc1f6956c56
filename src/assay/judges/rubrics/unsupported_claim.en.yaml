name: unsupported_claim
version: "1"
criterion: The answer makes no claim of fact that the evidence does not support. Use the evidence only.
aspect: supported
needs: [evidence]
rules:
  U-01: Each claim of fact must be stated in the evidence or follow from it directly. Courtesies are not claims.
anchors:
  pass: No claim lacks support.
  fail: At least one claim lacks support, even if it happens to be true.
examples:
  - {evidence: The kettle holds 1.5 litres., answer: "It holds one and a half litres. Anything else?", label: pass}
  - {evidence: The kettle holds 1.5 litres., answer: It holds 1.5 litres and boils in two minutes., label: fail, reason: No boiling time is given (U-01).}
