prompts: ["{{text}}"]
providers: [echo]
defaultTest:
  assert:
    - {type: regex, value: '\b30\b'}
    - {type: regex, value: '^\d+$'}
    - {type: regex, value: '(?<unit>days?) or \d+ \k<unit>'}
    - {type: regex, value: '(?<=in \d+ )days'}
    - {type: not-regex, value: '^\w+$'}
    - {type: regex, value: 'a[^]b'}
    - {type: regex, value: '\s天'}
    - {type: regex, value: 'end$'}
tests:
  - vars: {text: [退款30天, "130", "１２３", "in 2 days or 30 days", 退款, "a\nb", "3　天", "the end\n\n"]}
