"""One small request of each purpose to the LLM in MEMORYHUB_LLM_URL: `.venv/bin/python -m benchmarks.llm_protocol`.

It shows whether an endpoint and the hub understand each other, and says nothing of how good the replies are.
"""

import os
import sys
from time import perf_counter

import django

from layers.language import lexicon
from layers.language.llm_client import Client
from layers.language.llm_replies import LlmFailure
from memoryhub.environment import StartupError, read_environment
from memoryhub.home import Home

MATERIAL = {
    "cards": {"turns": [{"turn": 1, "before": "", "speaker": "user", "said": "I work at Orbit.", "cards": {}}]},
    "clashes": {
        "pairs": [
            {
                "pair": 1,
                "older": {"said_on": "2025-01-10", "text": "I live in Lisbon."},
                "newer": {"said_on": "2025-06-02", "text": "I live in Porto."},
            }
        ]
    },
    "stage": {"turns": [{"turn": 1, "speaker": "user", "said": "Book a hotel in Kyoto for under 200 euros."}]},
    "summary": {"notes": ["Goal: book a hotel in Kyoto.", "Constraint: under 200 euros."]},
    "profile": {"said": ["I am allergic to peanuts.", "我住在杭州。"]},
    "skill": {
        "used_for": "Cancel my order",
        "steps": ["find_order(order_id)", "cancel_order(order_id)"],
        "notes_and_errors": ["A shipped order cannot be cancelled."],
    },
    "query": {"earlier": ["My sister Ines is visiting."], "query": "What does she like?"},
}


def measure(client: Client, seconds: float) -> None:
    from services.llm.job import TASKS
    from services.recall.query import Rewritten

    shapes = {purpose: task.shape for purpose, task in TASKS.items()} | {"query": Rewritten}
    prompts = lexicon.table("prompts")
    for purpose, shape in shapes.items():
        instructions, began = f"{prompts[purpose]}\n{prompts['common']}", perf_counter()
        try:
            spent = client.ask(instructions, MATERIAL[purpose], shape, seconds=seconds).spent
            outcome = "Well formed."
        except LlmFailure as failure:
            spent, outcome = failure.spent, str(failure)
        dialect = f"{client.dialect.format}, {client.dialect.limit}" if spent.prompt else "no reply"
        cost = f"{spent.prompt} + {spent.completion} tokens, {perf_counter() - began:.1f} s"
        print(f"{purpose:8} {dialect}; {cost}. {outcome}", flush=True)


def main() -> None:
    try:
        given = read_environment()
    except StartupError as error:
        sys.exit(str(error))
    if not given.llm_url:
        sys.exit("Set MEMORYHUB_LLM_URL and MEMORYHUB_LLM_MODEL, and MEMORYHUB_LLM_KEY if the endpoint wants one.")
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryhub.settings"
    Home(given.home).prepare()
    django.setup()
    measure(Client(given.llm_url, given.llm_model, given.llm_key, given.llm_reply_tokens), given.llm_timeout)


if __name__ == "__main__":
    main()
