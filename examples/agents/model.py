"""The plain tool loop that these examples share. It calls the model that MODEL and OPENAI_BASE_URL name."""

import os

import httpx


async def converse(instructions, history, request, tools, call_tool, say):
    """`tools` holds (name, description, schema). `say` gives the user's reply, or None when it is over."""
    messages = [{"role": "system", "content": instructions}, *history, {"role": "user", "content": request}]
    functions = [{"type": "function", "function": {"name": n, "description": d, "parameters": s}} for n, d, s in tools]
    headers = {"authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
    async with httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=600) as client:
        while True:
            body = {"model": os.environ["MODEL"], "messages": messages, "tools": functions}
            response = await client.post("chat/completions", json=body)
            messages.append(message := response.raise_for_status().json()["choices"][0]["message"])
            for call in message.get("tool_calls") or ():
                result = await call_tool(call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            if not message.get("tool_calls"):
                if (reply := await say(message["content"] or "")) is None:
                    return
                messages.append({"role": "user", "content": reply})
