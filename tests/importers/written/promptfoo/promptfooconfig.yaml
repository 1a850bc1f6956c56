description: shop
prompts:
  - {raw: "{{tone}} Answer: {{question}}", label: plain}
  - {raw: "{{tone}} Answer briefly: {{question}}", label: brief}
providers: [openai:chat:shop-1]
defaultTest:
  vars: {tone: Be kind.}
  options: {provider: "openai:chat:judge-1"}
  assert:
    - {type: llm-rubric, value: Gives a time limit}
tests:
  - description: refund
    vars: {question: How long does a refund take?}
    metadata: {category: billing}
    assert:
      - {type: contains, value: days}
      - {type: contains, value: card}
      - {type: javascript, value: output.length < 30}
  - vars: {question: [退款多久到账, "file://question.txt"]}
    assert:
      - {type: icontains, value: DAYS, weight: 0}
  - description: garbled judge
    vars: {question: Confuse the judge.}
  - description: outage
    vars: {question: Break the model.}
  - description: cut off
    vars: {question: Ramble on.}
  - description: weighted
    vars: {question: Can I pay by card?}
    threshold: 0.5
    assert:
      - {type: contains, value: cash}
