prompts: [file://qa.txt, file://chat.json]
providers:
  - id: openai:chat:gpt-4.1-mini
    config: {max_tokens: 512, inputCost: 0.000002, outputCost: 0.000008}
  - id: anthropic:messages:claude-haiku-4-5
    config: {temperature: 0.5, max_tokens: 64, inputCost: 0.00001, outputCost: 0.00005}
tests:
  - vars: {question: [退款多久到账, 'Is "card" fine?']}
    assert:
      - type: is-json
      - {type: contains, value: "system: "}
      - {type: cost, threshold: 0.001}
      - {type: llm-rubric, value: Mentions 退款}
