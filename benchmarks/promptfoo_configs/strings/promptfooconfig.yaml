prompts: ["{{text}}"]
providers: [echo]
defaultTest:
  assert:
    - {type: contains, value: 1-3 个工作日}
    - {type: icontains, value: REFUND}
    - {type: not-contains, value: sorry}
    - {type: not-icontains, value: sorry}
    - {type: contains-any, value: [card, 原路]}
    - {type: contains-all, value: 'Refund, "1,200"'}
    - {type: icontains-any, value: [CARD, cash]}
    - {type: not-icontains-all, value: [refund, SORRY]}
    - {type: starts-with, value: Refund}
    - {type: equals, value: 42}
    - {type: contains, value: 4980}
tests:
  - vars: {text: "原路退回，1-3 个工作日"}
  - vars: {text: "原路退回，1-3个工作日"}
  - vars: {text: '{"answer": "1-3 \u4e2a\u5de5\u4f5c\u65e5"}'}
  - vars: {text: "Refund of 1,200 to your card. Sorry!"}
  - vars: {text: " Refund: 14980"}
  - vars: {text: "42"}
