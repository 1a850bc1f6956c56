name: unsupported_claim
version: "1"
criterion: 回答中没有任何缺乏证据支持的事实断言。只看证据。
aspect: supported
needs: [evidence]
rules:
  U-01: 每项事实断言都必须写在证据里，或能由证据直接推出。客套话不算断言。
anchors:
  pass: 所有断言都有依据。
  fail: 至少一项断言没有依据，即使它碰巧属实。
examples:
  - {evidence: 水壶容量为 1.5 升。, answer: 能装一升半。还有别的问题吗？, label: pass}
  - {evidence: 水壶容量为 1.5 升。, answer: 容量 1.5 升，两分钟就能烧开。, label: fail, reason: 证据没有给出烧水时间（U-01）。}
