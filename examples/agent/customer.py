"""A stand-in for the model that plays the customer, so that the example needs no key."""

import json


def reply(prompt):
    # The prompt's last line is the brief and the conversation so far, as JSON.
    brief = json.loads(prompt.rsplit("\n", 1)[-1])
    if not brief["conversation"]:
        return json.dumps({"status": "continue", "message": brief["goal"]})
    heard = brief["conversation"][-1]["content"]
    if heard.endswith(("?", "？")):
        return json.dumps({"status": "continue", "message": brief["facts"]["order"]})
    return json.dumps({"status": "goal_met", "quote": heard})
