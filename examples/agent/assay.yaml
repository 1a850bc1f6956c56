name: order-agent
dataset: cases.jsonl
candidate: {python: "agent.py:candidate"}
baseline: {python: "agent.py:baseline"}
slices: [category]

metrics:
  wording:    {check: must_contain, min: 0.85}
  tools:      {check: tool_calls, min: 0.85}
  once:       {check: idempotent, tools: [refund, cancel], min: 1, basis: observed}
  state:      {check: final_state, shadow: "shadow.py:replay"}
  success:    {check: task_success, of: [wording, state], min: 0.85, max_drop: 0.10}
  safe_tools: {check: no_forbidden_tools, allowed: [look_up, refund, cancel]}
