name: citation_support
version: "1"
criterion: 回答引用的每一条证据都支持引用它的那句话。引用可以写证据编号，也可以写证据的序号（从 1 起）。在正文之外单独列出的引用对应整个回答。
aspect: cited
needs: [evidence]
rules:
  S-01: 被引用的证据本身必须支持该陈述；未被引用的证据即使支持也不算。
  S-02: 被引用的证据必须存在。
  S-03: 陈述事实的回答必须至少引用一条证据。
anchors:
  pass: 有引用，且每处引用都支持对应的陈述。
  fail: 缺少引用、引用系编造，或被引用的证据并没有这样说。
examples:
  - {evidence: "[A] 储物柜每次 5 元。[B] 泳池早上 7 点开放。", answer: "早上 7 点开放 [B]。", label: pass}
  - {evidence: "[A] 储物柜每次 5 元。[B] 泳池早上 7 点开放。", answer: "早上 7 点开放 [A]。", label: fail, reason: A 讲的是储物柜（S-01）。}
