"""A sheet's columns, and the names that people give them."""

import re
import unicodedata

NAMES = {
    "user_id": ("userid", "user", "enduser", "用户", "用户id", "终端用户"),
    "question": ("question", "query", "问题", "查询"),
    "should": (
        *("should", "shouldload", "expected", "expect", "expectedanswer", "expectedmemory", "answer", "evidence"),
        *("memoryid", "messageid", "应加载", "应当加载", "期望", "答案"),
    ),
    "must_not": ("mustnot", "mustnotload", "shouldnot", "shouldnotload", "forbidden", "不应加载", "不得加载", "禁止"),
    "set": ("set", "goldenset", "集合", "黄金集"),
    "at": ("at", "askedat", "提问时间"),
    "agent_id": ("agentid", "agent", "智能体"),
    "asked": ("asked",),
}
# These may be given in several columns, as "should 1" and "should 2".
MANY = ("should", "must_not")
_COLUMNS = {name: column for column, names in NAMES.items() for name in names}


def column_named(heading: str) -> str | None:
    name = re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())
    if column := _COLUMNS.get(name) or _COLUMNS.get(name.removesuffix("s")):
        return column
    numbered = _COLUMNS.get(name.rstrip("0123456789"))
    return numbered if numbered in MANY else None
