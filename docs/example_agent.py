"""A shop's assistant that remembers its customers across conversations, and reports its runs.

Set MEMORYHUB_KEY and OPENAI_API_KEY (and OPENAI_BASE_URL for another provider), then:

    python docs/example_agent.py USER MODEL
"""

import json
import sys
from typing import Any

from openai import OpenAI

from memoryhub_client import Client, HubError, with_memory
from memoryhub_client.options import Step
from memoryhub_client.results import Recalled

MOST_ROUNDS = 8
ORDERS = {"1042": {"item": "kettle", "status": "delivered"}, "1043": {"item": "lamp", "status": "delivered"}}


def get_order(order_id: str) -> dict[str, str]:
    """Look an order up."""
    return ORDERS[order_id]


def refund_order(order_id: str) -> dict[str, str]:
    """Refund an order."""
    ORDERS[order_id]["status"] = "refunded"
    return ORDERS[order_id]


FUNCTIONS = {function.__name__: function for function in (get_order, refund_order)}
PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS: list[Any] = [
    {"type": "function", "function": {"name": name, "description": function.__doc__, "parameters": PARAMETERS}}
    for name, function in FUNCTIONS.items()
]


def take_step(tool: str, arguments: str) -> Step:
    try:
        return {"tool": tool, "arguments": arguments, "result": FUNCTIONS[tool](**json.loads(arguments))}
    except (KeyError, TypeError, ValueError) as error:
        return {"tool": tool, "arguments": arguments, "error": f"No such order, or a malformed call: {error}"}


def answer(llm: OpenAI, model: str, history: list[Any], steps: list[Step]) -> str | None:
    for _ in range(MOST_ROUNDS):
        reply = llm.chat.completions.create(model=model, messages=history, tools=TOOLS).choices[0].message
        history.append(reply)
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            assert call.type == "function"
            steps.append(step := take_step(call.function.name, call.function.arguments))
            content = step.get("error") or json.dumps(step["result"])
            history.append({"role": "tool", "tool_call_id": call.id, "content": content})
    return None


def main(user_id: str, model: str) -> None:
    hub = Client()
    recalls: list[Recalled] = []
    llm = with_memory(OpenAI(), hub, user_id=user_id, on_recall=recalls.append)
    history: list[Any] = [{"role": "system", "content": "You help the customers of a shop."}]

    print("Try: I am allergic to wool. / Please refund order 1042. Then end with an empty line, and start again.")
    while task := sys.stdin.readline().strip():
        history.append({"role": "user", "content": task})
        recalls.clear()
        steps: list[Step] = []
        reply = answer(llm, model, history, steps)
        print(reply or "I could not finish that.")
        if steps:
            try:
                hub.report_run(
                    task,
                    user_id=user_id,
                    outcome="success" if reply and "error" not in steps[-1] else "failure",
                    steps=steps,
                    trace_id=recalls[0]["trace_id"] if recalls else None,
                )
            except HubError as error:
                print(f"The run was not reported: {error}", file=sys.stderr)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
