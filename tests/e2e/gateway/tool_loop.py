"""A tool loop on OpenAI's own Python package, which is told nothing of Perdure but its address and a token."""
import json

from openai import OpenAI

client = OpenAI()
tools = [{"type": "function", "function": {"name": "lookup", "strict": True, "parameters": {"type": "object"}}}]
messages = [{"role": "system", "content": "Read the pages."}, {"role": "user", "content": "Read 200 pages."}]

while True:
    # Every other turn is streamed.
    if len(messages) % 4:
        message = client.chat.completions.create(model="default", messages=messages, tools=tools).choices[0].message
    else:
        with client.chat.completions.stream(model="default", messages=messages, tools=tools) as stream:
            message = stream.get_final_completion().choices[0].message
    messages.append(message.model_dump(exclude_none=True))
    if not message.tool_calls:
        break
    for call in message.tool_calls:
        page = json.loads(call.function.arguments)["page"]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": f"Page {page}: " + "walrus " * 100})

print(message.content)
