"""A transcript's columns, and the names that people give them. Of two names, the earlier is the surer."""

import re
import unicodedata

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
    """Empty if this is no header."""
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
    """Without case, punctuation, or a remark in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", unicodedata.normalize("NFKC", heading[:100]).casefold())
