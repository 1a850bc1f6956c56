# assay run examples/promptfoo --grader openai:gpt-5.4-mini-2026-03-17 --allow-uncertified
description: 客服问答
prompts:
  - file://prompts/qa_v2.txt
providers:
  - id: openai:chat:gpt-5.4-mini-2026-03-17
    config: {temperature: 0, max_tokens: 512}
defaultTest:
  assert:
    - type: is-json
tests:
  - vars: {question: 钱什么时候退回来}
    assert:
      - {type: contains, value: 1-3 个工作日}
      - {type: llm-rubric, value: 说清了退款去向和所需时间}
  - vars: {question: 能用比特币付款吗}
    assert:
      - {type: llm-rubric, value: 承认资料里没有答案，并且没有编造}
