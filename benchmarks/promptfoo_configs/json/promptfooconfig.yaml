prompts: ["{{text}}"]
providers: [echo]
defaultTest:
  assert:
    - type: is-json
    - type: not-is-json
    - {type: is-json, value: "file://schema.json"}
    - type: contains-json
    - {type: not-contains-json, value: {type: object, required: [days]}}
    - {type: equals, value: {days: 3, paid: true}}
tests:
  - vars:
      text:
        - '{"paid": true, "days": 3.0}'
        - '{"days": 3, "paid": 1}'
        - '{"days": "3"}'
        - "```json\n{\"days\": 3}\n```"
        - "42"
        - 'First {"a": {"days": 1} }, then nothing.'
        - '[{"days": 2}]'
        - NaN
        - plain words
