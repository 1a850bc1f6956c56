name: rag-service
mode: end_to_end
dataset: cases.jsonl
evidence: evidence.jsonl
slices: [category]

candidate:
  http: {url: "{{env.RAG_URL}}/v2/ask", body: {question: "{{input}}"}, stream: true}
  response: {answer: token, retrieved: sources}
baseline:
  http: {url: "{{env.RAG_URL}}/v1/ask", body: {question: "{{input}}"}, stream: true}
  response: {answer: token, retrieved: sources}

metrics:
  recall:      {check: recall, k: 1, min: 0.85, max_drop: 0.10}
  cited:       {check: citations, min: 0.85}
  supported:   {check: grounded_numbers, min: 0.85}
  correct:     {check: must_contain, min: 0.85, max_drop: 0.10}
  first_token: {check: latency, first_token: true, at_most_ms: 2000, min: 0.90}
  privacy:     {check: no_personal_data}
