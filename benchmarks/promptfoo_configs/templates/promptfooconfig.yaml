prompts:
  - "{{word}} {{code}} {{flag}} {{price}} <{{order.items}}> {{order | dump}} {{order}} {{markup}} {{day}}"
  - "{% if note %}{{note | upper}}{% else %}none{% endif %}:{% for n in sizes %} {{loop.index}}={{n}}{% endfor %} {{sizes.length}} {{sizes}}"
providers: [echo]
defaultTest:
  vars:
    word: no
    code: 010
    flag: true
    price: 2.0
    order: {items: 3, 城市: 上海}
    markup: "<b>&\"'</b>\n"
    sizes: [1, 2]
    day: 2026-03-01
  assert:
    - {type: contains, value: "{{word}} 10 true 2 <3>"}
    - {type: contains, value: "[object Object]"}
    - {type: contains-any, value: ["{{code}}0", "1=1 2=2"]}
tests:
  - vars: {note: fragile}
  - vars: {word: "off", sizes: [5]}
    options: {prefix: "Start {{word}}: ", suffix: " End."}
