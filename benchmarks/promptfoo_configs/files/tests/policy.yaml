- description: each question
  vars:
    doc: file://docs/refunds.txt
    question: [How long?, "Please, how long?"]
  assert:
    - {type: contains, value: "Q: {{question}}"}
