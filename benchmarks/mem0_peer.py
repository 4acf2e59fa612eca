"""mem0's side of `benchmarks.peer`, run in mem0's own environment. It answers each line of JSON with one."""

import json
import os
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any


def open_memory(folder: Path, embedder: str, dimensions: int) -> tuple[Any, dict[str, Any]]:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder))
    import mem0
    from fastembed import SparseTextEmbedding
    from spacy.lang.en import STOP_WORDS
    from spacy.util import is_package

    store = {"path": str(folder / "qdrant"), "embedding_model_dims": dimensions}
    memory = mem0.Memory.from_config(
        {
            "embedder": {"provider": "huggingface", "config": {"model": embedder}},
            "vector_store": {"provider": "qdrant", "config": store},
            "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}},
            "history_db_path": str(folder / "history.db"),
        }
    )
    # All that this "model" holds is stop words, so spaCy's spare its download.
    keywords = SparseTextEmbedding("Qdrant/bm25", specific_model_path=str(folder), stopwords=STOP_WORDS)
    memory.vector_store._bm25_encoder = keywords
    return memory, {"version": mem0.__version__, "lemmas and entities": is_package("en_core_web_sm")}


def add(memory: Any, user: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    began = perf_counter()
    for message in messages:
        text = f"{message['name']}: {message['content']}" if message.get("name") else message["content"]
        memory.add(
            [{"role": message["role"], "content": text}], user_id=user, infer=False, metadata={"said": message["id"]}
        )
    return {"seconds": perf_counter() - began}


def search(memory: Any, user: str, query: str) -> dict[str, Any]:
    began = perf_counter()
    found = memory.search(query, top_k=10, filters={"user_id": user})["results"]
    return {"seconds": perf_counter() - began, "messages": [one["metadata"]["said"] for one in found]}


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    with tempfile.TemporaryDirectory() as folder:
        memory, setup = open_memory(Path(folder), sys.argv[1], int(sys.argv[2]))
        print(json.dumps(setup), file=replies, flush=True)
        for request in map(json.loads, sys.stdin):
            reply = {"add": add, "search": search}[request.pop("do")](memory, **request)
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
