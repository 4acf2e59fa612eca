"""What files call the four roles."""

import re
import unicodedata
from typing import Any

from layers.transfer.formats.records import Role
from layers.transfer.formats.values import as_text

NAMES: dict[Role, str] = {
    "user": "user enduser human humanmessage usermessage customer client visitor guest prompter prompt me you q "
    "用户 用戶 使用者 客户 客戶 顾客 顧客 访客 訪客 买家 買家 人类 人類 我 问 問",
    "assistant": "assistant gpt chatgpt claude bard bing gemini copilot llm model ai aimessage bot chatbot robot agent "
    "operator support customersupport customerservice response functioncall toolcall "
    "助手 助理 机器人 機器人 客服 坐席 座席 模型 智能体 智能體 答",
    "system": "system systemmessage developer 系统 系統 系统消息 系統訊息",
    "tool": "tool toolmessage function observation ipython functionresponse toolresponse toolresult 工具",
}
_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}
# "AI Assistant", "Support Agent", "GPT-4o" or "人工客服". A "Travel Agent" may be the customer, and is not guessed at.
_ASSISTANT = re.compile(
    r"(?:ai|virtual|chat|support|service|live|human)(?:assistant|agent|bot|operator)|(?:chat)?gpt\d.*"
    r"|(?:ai|智能|人工|在线|在線|虚拟|虛擬|聊天|客服|小)(?:助手|助理|客服|坐席|机器人|機器人)"
)


def role_named(name: Any) -> Role | None:
    plain = re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", as_text(name)[:100]).casefold().rstrip(":.。"))
    return _ROLES.get(plain) or ("assistant" if _ASSISTANT.fullmatch(plain) else None)
