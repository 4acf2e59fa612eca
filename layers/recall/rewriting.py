"""In deep recall, an LLM may rewrite the query. Whatever goes wrong, the search goes on with the query as it was."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field

from layers.core import llm
from layers.core.models import Workspace
from layers.language.llm.failures import LlmFailure
from layers.language.llm.grounding import inventions, support

PATIENCE_SECONDS = 4
# After a failure, recalls do not wait for the LLM again for this long.
REST_SECONDS = 30
LONGEST_QUERY = 500

_resting_until = 0.0


class Rewritten(BaseModel):
    query: str = Field(min_length=1, max_length=2 * LONGEST_QUERY)


@dataclass(frozen=True)
class Rewrite:
    text: str = ""
    """Empty if the query is to stay as it was."""
    failure: str = ""


def rewrite(workspace: Workspace, query: str, earlier: Sequence[str]) -> Rewrite:
    global _resting_until
    if len(query) > LONGEST_QUERY:
        return Rewrite()
    if time.monotonic() < _resting_until:
        return Rewrite(failure="The LLM failed a moment ago, and was not asked.")
    material = {"earlier": list(earlier), "query": query}
    try:
        text = llm.ask(workspace, llm.Purpose.QUERY, material, Rewritten, seconds=PATIENCE_SECONDS).query
    except llm.CapReached as failure:
        return Rewrite(failure=str(failure))
    except LlmFailure as failure:
        _resting_until = time.monotonic() + REST_SECONDS
        return Rewrite(failure=str(failure))
    source = "\n".join([*earlier, query])
    if inventions(text, source) or not support(text, source):
        return Rewrite(failure="The LLM's rewrite strayed from the query, and was not used.")
    return Rewrite(text if support(query, text) == 1 else f"{query} {text}")
