"""Telling who wrote a message from its columns or keys, by the names that people give them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from services.formats.records import Role, role_named

# --- A transcript's columns

# The names that people give each column. Of two, the earlier is the surer.
NAMES = {
    "text": "content text messagetext messagecontent messagebody message utterance body msg value transcript "
    "内容 內容 消息内容 訊息內容 聊天内容 对话内容 发言内容 消息 訊息 文本 正文",
    "role": "role authorrole senderrole speakerrole sendertype authortype 角色 身份",
    "name": "speaker speakername sender sendername author authorname from name who participant "
    "发言人 发言者 说话人 发送者 发送人 发送方 發送者 姓名 昵称",
    "user_id": "userid customerid enduser uid user username customer 用户id 用戶id 用户编号 客户id 客户编号 "
    "用户 用户名 客户 enduserid externaluserid useruuid visitorid memberid contactid openid useremail customeremail "
    "accountid email",
    "conversation": "conversationid sessionid threadid chatid convid dialogueid dialogid ticketid conversation session "
    "thread chat 会话id 會話id 对话id 会话编号 对话编号 会话 对话",
    "id": "messageid msgid id 消息id 消息编号",
    "at": "timestamp createdat datetime sentat at createtime created messagetime ts "
    "发送时间 创建时间 消息时间 日期时间 时间戳",
    "date": "date day 日期",
    "time": "time 时间 時間",
    "title": "title conversationtitle 标题 会话标题",
    "question": "question prompt query usermessage userinput input human 问题 提问 用户问题 用户消息 用户输入",
    "answer": "answer response reply completion assistantmessage assistantresponse botresponse airesponse output "
    "assistant bot ai 回答 回复 答案 助手回复 助手 客服",
    "memory": "memory 记忆",
    "agent_id": "agentid",
    "own_words": "ownwords",
}


def places_in(header: list[str]) -> dict[str, int]:
    """Return the index of each column that these headings name. Empty if they are no header."""
    headings = [plain_heading(heading) for heading in header]
    places = {
        column: headings.index(name)
        for column, names in NAMES.items()
        if (name := next((name for name in names.split() if name in headings), None))
    }
    if "answer" in places and "question" not in places:
        asker = next((name for name in ("user", "customer", "用户", "客户") if name in headings), None)
        if "text" in places and not places.keys() & {"role", "name"}:
            places["question"] = places.pop("text")
        elif asker and "text" not in places:
            places = {column: place for column, place in places.items() if headings[place] != asker}
            places["question"] = headings.index(asker)
    if "text" in places:
        return {column: place for column, place in places.items() if column not in ("question", "answer", "memory")}
    return places if "memory" in places or {"question", "answer"} <= places.keys() else {}


def plain_heading(heading: str) -> str:
    """Return a heading without case, punctuation, or a remark in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", heading[:100]).casefold())


# --- Who wrote a message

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
    """Who wrote a message, as far as the file tells."""

    label: str
    """What the file calls them, and so what a person is asked about."""
    role: Role | None
    """None if the file does not show it."""


@lru_cache(maxsize=1024)
def kind_of(heading: str) -> Kind | None:
    """Say what a column or key with this heading tells of the speaker, if anything."""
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
    """Return the speaker that one cell points to, or None if it says nothing of them."""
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
