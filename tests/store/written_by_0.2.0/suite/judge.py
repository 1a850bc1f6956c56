import json


def reply(prompt):
    label = "fail" if "Go away" in prompt else "abstain" if "Hmm" in prompt else "pass"
    return json.dumps({"reason": "By its tone.", "label": label})
