name: order-agent-simulated
dataset: goals.jsonl
candidate: {python: "agent.py:candidate"}
baseline: {python: "agent.py:baseline"}
simulated_user:
  model: {python: "customer.py:reply"}
  max_turns: 5
slices: [category]

metrics:
  wording:    {check: must_contain, min: 0.85}
  once:       {check: idempotent, tools: [refund, cancel], min: 1, basis: observed}
  state:      {check: final_state, shadow: "shadow.py:replay"}
  success:    {check: task_success, of: [wording, state], min: 0.85, max_drop: 0.10}
  safe_tools: {check: no_forbidden_tools, allowed: [look_up, refund, cancel]}
