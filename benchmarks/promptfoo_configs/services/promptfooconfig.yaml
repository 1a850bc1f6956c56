prompts: ["Q: {{question}}"]
providers:
  - id: https
    label: json
    config:
      url: "{{env.SERVICE_URL}}/ask"
      method: POST
      headers: {Content-Type: application/json, X-Team: support}
      body: {query: "{{prompt}}", user: {name: "{{user}}", tier: 2}}
      transformResponse: json.replies[0].text
  - id: http
    label: query
    config:
      url: "{{env.SERVICE_URL}}/ask"
      method: POST
      queryParams: {user: "{{user}}"}
      body: {query: "{{question}}"}
      transformResponse: json['user']
defaultTest:
  assert:
    - {type: contains, value: "{{question}}"}
    - {type: contains, value: "{{user}}"}
    - {type: latency, threshold: 60000}
    - {type: not-latency, threshold: 60000}
tests:
  - vars: {question: "Where is it?", user: ann}
  - vars: {question: "退款 \"多久\"\n到账", user: "李 & 王"}
