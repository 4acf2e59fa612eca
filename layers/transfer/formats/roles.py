"""What files call the four roles."""

import unicodedata
from typing import Any

from layers.transfer.formats.records import Role
from layers.transfer.formats.values import as_text

NAMES: dict[Role, str] = {
    "user": "user human customer client visitor guest prompter prompt me you q "
    "用户 用戶 客户 客戶 顾客 访客 买家 人类 我 问",
    "assistant": "assistant gpt chatgpt claude bard bing gemini model ai bot chatbot agent support response "
    "function_call tool_call 助手 助理 ai助手 智能助手 机器人 機器人 客服 智能客服 坐席 模型 智能体 答",
    "system": "system developer 系统 系統",
    "tool": "tool function observation ipython function_response tool_response tool_result 工具",
}
_ROLES = {name: role for role, names in NAMES.items() for name in names.split()}


def role_named(name: Any) -> Role | None:
    return _ROLES.get(unicodedata.normalize("NFKC", as_text(name)).casefold().rstrip(":.。").replace("-", "_"))
