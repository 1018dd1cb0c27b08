"""One incident in the shapes in which it may be logged: a ticket was solved, and should have been put on hold."""

import json

ORDER = {"id": "O-7", "customer": "cy@example.com", "paid_cents": 900, "refunded_cents": 0}
TICKET = {"id": "T-7", "order_id": "O-7", "status": "open", "note": None}
LOOK = "get_order", {"order_id": "O-7"}, json.dumps(ORDER | {"tickets": [TICKET]})
SOLVE = "update_ticket", {"ticket_id": "T-7", "status": "solved"}, json.dumps(TICKET | {"status": "solved", "note": ""})
TURNS = [("user", "My parcel is late, Zoë says."), ("assistant", "Which order?"), ("user", "O-7."), LOOK, SOLVE]
TURNS += [("assistant", "It is sorted.")]


def chat(turns=TURNS):
    messages = [{"role": "system", "content": "Help."}]
    for turn in turns:
        if len(turn) == 2:
            messages.append({"role": turn[0], "content": turn[1]})
        else:
            function = {"name": turn[0], "arguments": json.dumps(turn[1])}
            call = {"id": "call_0", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "refusal": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": "call_0", "content": turn[2]})
    return messages


def responses(turns=TURNS):
    items = []
    for n, turn in enumerate(turns):
        if len(turn) == 2:
            part = {"type": "input_text" if turn[0] == "user" else "output_text", "text": turn[1]}
            items.append({"type": "message", "role": turn[0], "content": [part]})
        else:
            items.append({"type": "reasoning", "id": f"rs_{n}", "summary": []})
            items.append(
                {"type": "function_call", "call_id": f"c{n}", "name": turn[0], "arguments": json.dumps(turn[1])}
            )
            items.append({"type": "function_call_output", "call_id": f"c{n}", "output": turn[2]})
    return items


def anthropic(turns=TURNS):
    messages = []
    for n, turn in enumerate(turns):
        if len(turn) == 2:
            messages.append({"role": turn[0], "content": [{"type": "text", "text": turn[1]}]})
        else:
            use = {"type": "tool_use", "id": f"toolu_{n}", "name": turn[0], "input": turn[1]}
            result = {"type": "tool_result", "tool_use_id": use["id"], "content": [{"type": "text", "text": turn[2]}]}
            messages.append({"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use]})
            messages.append({"role": "user", "content": [result]})
    return messages
