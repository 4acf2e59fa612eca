"""How many planted decisions and constraints `/context` keeps: `.venv/bin/python -m benchmarks.window FILE...`.

Each history of a suite becomes one conversation, into which the sentences of planted.toml in its language are put at
random. The budget is a third of the conversation's tokens, and then a tenth.
"""

import argparse
import gzip
import json
import random
import tomllib
from collections import defaultdict
from html import unescape
from pathlib import Path
from statistics import fmean, median
from time import perf_counter
from typing import Any

from benchmarks.scratch import scratch_database

PLANTED = tomllib.loads(Path(__file__).with_name("planted.toml").read_text(encoding="utf-8"))
MOST_TURNS, MOST_HISTORIES, PLANTED_IN_EACH = 500, 3, 20


def last_turns(texts: list[str], budget: int) -> str:
    from layers.core.inference import count_tokens

    kept = []
    for text in reversed(texts):
        if (budget := budget - count_tokens(text) - 4) < 0:
            break
        kept.append(text)
    return "\n".join(kept)


def measure(path: Path, histories: list[dict[str, Any]], show: bool) -> None:
    from layers.core.inference import count_tokens
    from layers.core.jobs import finish_jobs
    from layers.core.workspaces import ensure_end_user, ensure_workspace
    from layers.language.lexicon import has_chinese
    from layers.working.posting import Incoming, post_messages
    from services.recall.context import assemble
    from services.recall.request import Ask

    workspace, dice = ensure_workspace(name=path.name, actor="benchmark"), random.Random(0)
    unused = {language: dice.sample(sentences, len(sentences)) for language, sentences in PLANTED.items()}
    figures = defaultdict(list)
    for history in histories:
        turns = [Incoming(one["role"], one["content"], name=one.get("name", "")) for one in history["messages"]][
            :MOST_TURNS
        ]
        pool = unused["zh" if has_chinese(turns[0].text) else "en"]
        planted = [pool.pop() for _ in range(min(PLANTED_IN_EACH, len(pool)))]
        for one in planted:
            turns.insert(dice.randrange(len(turns)), Incoming("user", one["text"]))
        names = {"workspace": workspace, "user_id": str(history["id"]), "conversation_id": "long"}
        post_messages(messages=turns, actor="benchmark", **names)
        finish_jobs(workspace.pk, ensure_end_user(workspace=workspace, user_id=str(history["id"])).pk)
        for part in (3, 10):
            budget, began = sum(count_tokens(turn.text) for turn in turns) // part, perf_counter()
            messages = assemble(Ask(query="What should we do next?", **names), budget_tokens=budget).messages
            figures["ms", part].append(1000 * (perf_counter() - began))
            ours = unescape("\n".join(message["content"] for message in messages))
            figures["ours", part] += [one["key"] in ours for one in planted]
            figures["last", part] += [
                one["key"] in last_turns([turn.text for turn in turns], budget) for one in planted
            ]
            for one in planted if show else []:
                print(*([f"lost at 1/{part}:", one["text"], "\n"] if one["key"] not in ours else []), end="")
    for part in (3, 10):
        print(
            f"{path.name} at 1/{part}: {fmean(figures['ours', part]):.0%} of {len(figures['ours', part])} kept, "
            f"{fmean(figures['last', part]):.0%} by the last turns alone; {median(figures['ms', part]):.0f} ms",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print what was lost")
    options = parser.parse_args()
    with scratch_database():
        for path in options.files:
            with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
                measure(path, [json.loads(line) for line in lines][:MOST_HISTORIES], options.show)


if __name__ == "__main__":
    main()
