"""Values of a file that may be missing, or of any type."""

import hashlib
import json
from typing import Any

from layers.language.text import storable

LONGEST_LABEL = 200


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def as_text(value: Any) -> str:
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return storable(text).strip()


def as_label(value: Any) -> str:
    """An id or a name. One that is too long is shortened so that it stays distinct."""
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value)
    return text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 25]}~{digest(text)}"


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:24]
