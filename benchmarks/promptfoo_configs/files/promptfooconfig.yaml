prompts: [file://prompts/two.txt]
providers: [echo]
assertionTemplates:
  polite: {type: icontains, value: please}
defaultTest:
  assert:
    - $ref: "#/assertionTemplates/polite"
    - {type: contains, value: "file://expected.txt"}
tests:
  - file://tests/*.yaml
  - file://tests/more.jsonl
