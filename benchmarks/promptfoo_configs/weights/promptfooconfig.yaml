prompts: ["{{text}}"]
providers: [echo]
defaultTest:
  options: {provider: "openai:chat:judge-1"}
tests:
  - vars: {text: [refund today, refund, today, neither]}
    threshold: 0.7
    assert:
      - {type: contains, value: refund, weight: 3}
      - {type: contains, value: today}
  - vars: {text: [ignored failure]}
    assert:
      - {type: contains, value: absent, weight: 0}
      - {type: contains, value: failure, metric: wording}
  - vars: {text: [partly]}
    threshold: 0.61
    assert:
      - {type: python, value: "0.2"}
      - {type: contains, value: part}
  - vars: {text: [card refund, cash refund, cash]}
    threshold: 0.6
    assert:
      - {type: llm-rubric, value: Mentions card, weight: 2}
      - {type: contains, value: refund}
  - vars: {text: [by card, by card today], topic: card}
    assert:
      - {type: llm-rubric, value: "Mentions {{topic}}"}
      - {type: not-llm-rubric, value: Mentions today}
