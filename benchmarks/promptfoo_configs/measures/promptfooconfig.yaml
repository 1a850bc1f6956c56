prompts: ["{% for key, value in order %}{{key}} {{value}} {% endfor %}{{text}}"]
providers: [echo]
defaultTest:
  vars: {order: {item: kettle}}
  assert:
    - {type: word-count, value: {min: 3, max: 4}}
    - {type: not-word-count, value: 3}
    - {type: levenshtein, value: item kettle kitten, threshold: 3}
    - {type: levenshtein, value: item kettle ab, threshold: 1}
    - {type: similar, value: aaa, threshold: 0.3, provider: "openai:embedding:small"}
    - {type: not-similar, value: [aaaa, tee], threshold: 0.9, provider: "openai:embedding:small"}
    - {type: "similar:euclidean", value: item kettle, threshold: 2, provider: "openai:embedding:small"}
scenarios:
  - config: [{vars: {text: sitting}}, {vars: {text: a banana salad}}, {vars: {text: "a😀"}}]
    tests:
      - assert: [{type: contains, value: a}]
      - {threshold: 0.5, assert: [{type: contains, value: z, weight: 2}]}
