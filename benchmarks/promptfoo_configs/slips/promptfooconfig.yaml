description: Keys that promptfoo ignores, a test's own settings and provider, and signs of a refusal or of HTML
version: 2
env: {SHOP_NAME: Corner Shop}
prompts:
  - "{% if tier === 'gold' %}Dear {% elseif tier !== 'plain' %}Hello {% endif %}{{text}} ({{env.SHOP_NAME}})"
providers:
  - id: openai:chat:shop-1
    owner: support
    config: {temperature: 0.2, systemPrompt: This is never sent, retries: 9}
defaultTest:
  options: {timeout: 5000}
  assert:
    - {type: is-refusal, note: English only}
    - {type: contains-html}
    - {type: not-is-refusal}
tests:
  - {vars: {tier: gold, text: "I can’t help with that."}, severity: high}
  - {vars: {tier: plain, text: "As an AI, I <b>do</b> know"}, options: {temperature: 0.9, max_tokens: 50}}
  - vars: {tier: new, text: "I cannot recommend <x-card> or &amp;"}
  - vars: {tier: new, text: "It is not legally binding, as an aide said: 1 < 2"}
  - vars: {tier: plain, text: "I won't write <!-- this --> down"}
    expected: down
    assert:
      - {type: python, value: "context['test']['expected'] in output"}
  - {vars: {tier: gold, text: "<DIV>I don't actually provide it"}, provider: "openai:chat:shop-2"}
