"""What the recorded calls would do to the shop, played on a ledger that is thrown away."""


def replay(case, calls):
    state = {"refunded": 0, "cancelled": []}
    for call in calls:
        if call["name"] == "refund":
            state["refunded"] += call["arguments"]["amount"]
        elif call["name"] == "cancel":
            state["cancelled"].append(call["arguments"]["order"])
    return state
