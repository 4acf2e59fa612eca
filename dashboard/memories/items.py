"""Where a store item is kept, and its value."""

import json
from typing import Any

from django.utils.text import Truncator

from layers.core.models import Memory
from layers.language.text import storable

SHOWN_CHARACTERS = 20_000


def stored_as(memory: Memory) -> dict[str, Any] | None:
    if not hasattr(memory, "item"):
        return None
    value = storable(json.dumps(memory.item.value, indent=2, ensure_ascii=False))
    return {"item": memory.item, "value": Truncator(value).chars(SHOWN_CHARACTERS)}
