"""Who wrote a message, going by its role, its sender and the other columns or keys that can tell."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from layers.transfer.formats.columns import plain_heading
from layers.transfer.formats.records import Role
from layers.transfer.formats.roles import role_named

Kind = Literal["bot_flag", "user_flag", "role", "type", "direction", "sender", "unexplained"]
"""What a column tells of the speaker. An `unexplained` one tells something, but only a person can say what."""

_BOT = (
    "(?:bot|chatbot|robot|ai|assistant|agent|model|operator|staff|admin|support|system|auto|automated"
    "|机器人|機器人|客服|助手|系统|自动)"
)
_USER = "(?:user|human|customer|client|visitor|用户|用戶|客户|客戶)"
_WHETHER = (
    "(?:(?:sender|author)?is(?:from|by|an?)?|from|(?:sent|written|generated|created)?by|是否(?:为|為|是|来自|由)?)"
)
_WRITTEN = "(?:message|msg|reply|response|generated|flag|消息|回复|回覆|发送|生成)"
_HEADINGS: dict[Kind, re.Pattern[str]] = {
    "bot_flag": re.compile(rf"{_WHETHER}{_BOT}{_WRITTEN}?|{_BOT}(?:generated|flag)"),
    "user_flag": re.compile(rf"{_WHETHER}{_USER}{_WRITTEN}?"),
    "type": re.compile(
        r"(?:message|msg|user|sender|author|speaker|actor|participant|from|turn|消息|訊息|用户|发送者|发送方|发言人)?"
        r"(?:type|kind|role|类型|類型|角色)|side|party|actor"
    ),
    "direction": re.compile(r"(?:message|msg|消息|訊息|收发)?(?:direction|方向)|inout|收发"),
    "sender": re.compile(r"(?:sender|author|speaker|from|发送者|发送人|发送方)id|(?:sent|written|said)by"),
    "unexplained": re.compile(
        rf"{_WHETHER}(?:me|self|sender|send|sent|reply|本人|自己|发送)|(?:is)?(?:inbound|outbound|incoming|outgoing)"
    ),
}
TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "是", "真"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0", "否", "假", "不是"], False
)
# A type that says what was sent, and nothing of who sent it.
_CONTENT_TYPE = re.compile(
    r"(?:plain)?text|txt|message|msg|chat|comment|image|photo|audio|voice|video|file|link|sticker"
    r"|(?:文本|文字|图片|圖片|语音|語音|视频|文件|链接|表情)(?:消息|訊息)?|消息|訊息"
)
# As a service logs them. In a file without user ids, such as a phone's, "in" may as well be what others sent.
_DIRECTIONS: dict[str, Role] = {
    **dict.fromkeys(["in", "inbound", "incoming", "上行", "呼入", "入站"], "user"),
    **dict.fromkeys(["out", "outbound", "outgoing", "下行", "呼出", "出站"], "assistant"),
}
# Under a heading that says nothing of speakers, these still suggest that some rows answer the others.
_REPLY_WORDS = {"bot", "assistant", "reply", "answer", "response", "outbound", "outgoing", "回复", "回答"}
_RESPONDERS_NAME = re.compile(f"{_BOT}(?:name|名称|姓名)")


@dataclass(frozen=True)
class Sign:
    """A cell that may tell who speaks."""

    kind: Kind
    heading: str
    value: str


@dataclass(frozen=True)
class Speaker:
    label: str
    """What the file calls them, and so what a person is asked about."""
    role: Role | None
    """None if the file does not show it."""


@lru_cache(maxsize=1024)
def kind_of(heading: str) -> Kind | None:
    plain = plain_heading(heading)
    return next((kind for kind, pattern in _HEADINGS.items() if pattern.fullmatch(plain)), None)


def may_mark_replies(heading: str, values: Collection[str]) -> bool:
    """Say whether a column seems to set replies apart: by a word for them, or by naming an agent in some rows only."""
    words = {word for value in values for word in re.split(r"[\W_]", value.casefold())}
    has_their_word = bool(words & _REPLY_WORDS) or {"sent", "received"} <= words
    names_some = "" in values and bool(_RESPONDERS_NAME.fullmatch(plain_heading(heading)))
    return len(values) > 1 and (has_their_word or names_some)


def speaker_of(*, role: str | None, name: str | None, user_id: str, signs: Iterable[Sign]) -> Speaker:
    """Say who speaks. The user is assumed only if the file has no place for saying so: None is a missing column."""
    told = [(sign, speaker) for sign in signs if (speaker := _told_by(sign, user_id))]
    by_role = Speaker(role, role_named(role)) if role else None
    if by_role and by_role.role not in ("user", None):
        return by_role
    if bot := next((one for sign, one in told if sign.kind.endswith("_flag") and one.role == "assistant"), None):
        return bot
    if by_role:
        return by_role
    if name and name != user_id and role_named(name):
        return Speaker(name, role_named(name))
    speakers = [speaker for _, speaker in told]
    # Where the signs disagree, the words are not taken for the user's.
    if other := next((one for one in speakers if one.role not in ("user", None)), None):
        return other
    if unclear := next((one for sign, one in told if one.role is None and sign.kind != "sender"), None):
        return unclear
    if speakers:
        return max(speakers, key=lambda one: one.role is not None)
    if name:
        return Speaker(name, "user" if name == user_id else None)
    return Speaker("", "user" if role is None and name is None else None)


def _told_by(sign: Sign, user_id: str) -> Speaker | None:
    value, plain = sign.value, plain_heading(sign.value)
    with_heading = f"{sign.heading}: {value or '-'}"
    is_set = TRUTH.get(value.casefold())
    if sign.kind == "unexplained":
        return Speaker(with_heading, None)
    if sign.kind in ("bot_flag", "user_flag") and is_set is not None:
        return Speaker(with_heading, "assistant" if is_set == (sign.kind == "bot_flag") else "user")
    if sign.kind == "type" and _CONTENT_TYPE.fullmatch(plain):
        return None
    label = value if is_set is None and any(map(str.isalpha, value)) else with_heading
    if user_id and value == user_id and sign.kind in ("sender", "user_flag"):
        return Speaker(label, "user")
    return Speaker(label, role_named(value) or (_DIRECTIONS.get(plain) if user_id else None))
