"""Images and audio among a message's content parts, in OpenAI's and Anthropic's shapes."""

from base64 import b64decode
from typing import Any

from layers.media.formats import Media, Unreadable, identify

LONGEST_CAPTION = 2000
# For each type of part, the key of its content, and the key within that if it is an object.
_CONTENT = {
    "image_url": ("image_url", "url"),
    "input_image": ("image_url", "url"),
    "input_audio": ("input_audio", "data"),
    "audio_url": ("audio_url", "url"),
    "image": ("source", "data"),
    "audio": ("source", "data"),
}
_URL_SAFE = str.maketrans("-_", "+/")
NOT_INLINE = "The hub never fetches a link. Send the file itself, in base64."

Part = dict[str, Any]


def is_media(part: Part) -> bool:
    return isinstance(part.get("type"), str) and part["type"] in _CONTENT


def is_stand_in(part: Part) -> bool:
    return "fingerprint" in part


def stand_in(media: Media) -> Part:
    """What the message keeps. It is the same for the same file, so that a retry is recognised."""
    part = {"type": media.format.kind, "fingerprint": media.fingerprint}
    return part | {"caption": media.caption} if media.caption else part


def media_of(part: Part) -> Media:
    """Raise `Unreadable` for a link, or for anything else that is not a file of ours."""
    if not is_media(part):
        raise Unreadable(f"Expected a content part whose `type` is one of: {', '.join(_CONTENT)}.")
    outer, inner = _CONTENT[part["type"]]
    content = part.get(outer)
    content = content.get(inner) if isinstance(content, dict) else content
    if not isinstance(content, str):
        raise Unreadable(f"It has nothing in `{outer}.{inner}`. {NOT_INLINE}")
    caption = part.get("caption") or ""
    if not isinstance(caption, str) or len(caption) > LONGEST_CAPTION:
        raise Unreadable(f"A caption is a string of at most {LONGEST_CAPTION:,} characters.")
    return identify(decoded(content), caption=caption.strip())


def decoded(content: str) -> bytes:
    """A data URL, or bare base64 in either alphabet, with or without line breaks and padding."""
    if content[:5].lower() == "data:":
        content = content.partition(",")[2]
    elif ":" in content:
        raise Unreadable(NOT_INLINE)
    try:
        bare = "".join(content.split()).translate(_URL_SAFE).rstrip("=")
        return b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise Unreadable("Its data is not base64.") from None
