"""An order agent, scripted so that it needs no model. `candidate` has the planted fault."""

import re


def baseline(message, history):
    # A follow-up such as "cancel it" names no order.
    orders = re.findall(r"A\d+", " ".join([*(said["content"] for said in history), message]))
    chinese = not (history[0]["content"] if history else message).isascii()
    if not orders:
        return {"answer": "请问订单号是多少？" if chinese else "What is your order number?", "tool_calls": []}
    order = orders[-1]
    if history and history[-1]["content"].endswith(("?", "？")):
        # This message only gives the order's number. The request came before it.
        message = f"{history[-2]['content']} {message}"
    if re.search("refund|退", message):
        amount = int(re.search(r"\d+", message)[0])
        answer = f"订单 {order} 已退款 {amount} 元。" if chinese else f"I have refunded {amount} on order {order}."
        calls = [{"name": "refund", "arguments": {"order": order, "amount": amount}}]
    elif re.search("cancel|取消", message):
        answer = f"订单 {order} 已取消。" if chinese else f"Order {order} is cancelled."
        calls = [{"name": "cancel", "arguments": {"order": order}}]
    elif order in message:
        answer = f"订单 {order} 正在配送。" if chinese else f"Order {order} is on its way."
        calls = [{"name": "look_up", "arguments": {"order": order}}]
    else:
        answer, calls = "不客气。" if chinese else "You are welcome.", []
    return {"answer": answer, "tool_calls": calls}


def candidate(message, history):
    """A new retry wrapper sends each refund a second time. The customer is told the same as before."""
    reply = baseline(message, history)
    reply["tool_calls"] += [call for call in reply["tool_calls"] if call["name"] == "refund"]
    return reply
