prompts: ["Order {{order}}"]
providers:
  - {id: "file://shop.py", config: {days: 3}}
  - {id: "exec: python3 shop.py", label: command}
defaultTest:
  assert:
    - {type: python, value: "'days' in output"}
    - {type: python, value: "0.2"}
    - {type: python, value: "len(output) / 100", threshold: 0.2}
    - {type: not-python, value: "context['vars']['order'] in output"}
    - type: python
      value: |
        words = output.split()
        return {"pass": len(words) > 3, "score": 0.5, "reason": "counted"}
    - {type: python, value: "file://checks.py"}
    - {type: python, value: "file://checks.py:short", config: {limit: 20}}
tests:
  - vars: {order: [A1, "退货-22 $(x) 'quoted'"]}
