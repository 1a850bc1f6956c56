prompts: [file://prompt.cjs]
providers:
  - {id: file://shop.mjs, config: {days: 30}, transform: "typeof output === 'string' ? output.trim() : output"}
  - id: http
    config:
      url: "{{env.SERVICE_URL}}/ask"
      headers: {Content-Type: application/json}
      method: POST
      body: {query: "{{prompt}}"}
      transformResponse: "(json, text, context) => json.replies[0].text.slice(-12) + context.response.status"
tests:
  - vars: {topic: refund}
    assert:
      - {type: javascript, value: "output.includes('{{topic}}')"}
      - {type: not-javascript, value: "/\\d+ days/.test(output)"}
      - {type: javascript, value: "const words = output.split(';'); words.length > 1"}
      - {type: javascript, value: "output.length / 100", threshold: 0.2}
      - {type: javascript, value: "JSON.parse(output).ok"}
      - {type: not-javascript, value: "JSON.parse(output).ok"}
      - {type: javascript, value: "output.match(/refund/)"}
      - {type: javascript, value: "({pass: true})"}
      - {type: javascript, value: "file://checks.mjs:short", config: {most: 20}}
      - type: javascript
        value: |
          const topic = context.vars.topic;
          return {pass: context.prompt.includes(topic), score: 0.5, reason: topic};
  - vars: {topic: object}
    assert:
      - {type: javascript, value: "output.days === 30"}
      - {type: is-json}
      - {type: javascript, value: "context.providerResponse.metadata?.source === 'faq'"}
  - vars: {topic: 退款}
    options: {transform: "({said: output, topic: context.vars.topic})"}
    assert:
      - {type: javascript, value: "output.topic === '退款'"}
      - {type: python, value: "output['topic'] == '退款'"}
      - {type: equals, value: 退款, transform: output.topic}
      - {type: contains, value: '"topic":"退款"'}
  - vars: {topic: late}
    options: {transformVars: "({topic: vars.topic.toUpperCase()})"}
    assert: [{type: contains, value: LATE}]
  - file://tests.cjs
