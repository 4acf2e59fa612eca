"""The fact inside a complaint, as its user would have said it: "it forgot that she is vegan" gives "I am vegan"."""

import re

from layers.core import inference
from layers.language.statements.claim import Claim

_WHO = r"(?:(?:the|this|our|a|your) )?(?:it|bot|agent|assistant|model|hub|user|customer|client|you|he|she|they|we|i)"
_WHEN = r"(?: (?:already|before|earlier|twice|yesterday|repeatedly|(?:last|on|this) \w+))*"
_LEAD_IN = (
    r"(?: (?:has|have|had|already|just|still|clearly|keeps?|kept|should(?:'ve)?|failed to"
    r"|(?:did|does|do|could|would|wo)(?:n'?t| not)))*"
)
_FRAMES = re.compile(
    "|".join(
        [
            rf"(?:\b(?:why (?:did|does|do)(?:n'?t)? )?{_WHO}|^){_LEAD_IN}(?: not)? ?"
            r"\b(?:forg[eo]t(?:s|ten|ting)?|remember(?:s|ed)?|recall(?:s|ed)?|knows?|known|ignor(?:ed|es|ing)"
            r"|complain(?:s|ed)|says|said|mentioned|told (?:it|us|you|them|the \w+))\b"
            rf"{_WHEN}(?: (?:that|about)\b|:)?",
            r"(?:用户|客户|顾客)(?:投诉|反馈|抱怨|反映)?(?:说|称)|(?:用户|客户|顾客)(?:投诉|反馈|抱怨|反映)",
            r"(?:为什么|为啥|怎么)?(?:机器人|助手|系统|模型|[它他她你])?(?:却|又|都|还是|居然|竟然|怎么|为什么)*"
            r"(?:忘记了?|忘了|不记得|没有?记住|记不住|不知道|应该记得|应该记住)",
            r"[我他她]?(?:明明|早就|已经|之前|上次|上周|昨天)*(?:[跟和对](?:我们|你|它))?"
            r"(?:说过|提过|提到过|告诉过(?:我们|你们?|它)?)",
        ]
    ),
    re.IGNORECASE,
)
# What stands before these is what the agent did, and the fact follows.
_DESPITE = re.compile(r"^.+\b(?:even though|although|despite)\b", re.IGNORECASE)
_FIRST_PERSON = [
    (re.compile(source, re.IGNORECASE), mine)
    for source, mine in [
        (r"^(?:(?:s?he|(?:the )?(?:user|customer))(?: is|'s(?= an? | \w+ to ))|they(?: are|'re))\b", "I am"),
        (r"^(?:s?he|(?:the )?(?:user|customer)) has\b", "I have"),
        (r"^(?:s?he|(?:the )?(?:user|customer)) doesn'?t\b", "I don't"),
        (r"^(?:her|his|their|(?:the )?(?:user|customer)'s) ", "my "),
        (r"^(?:s?he|(?:the )?(?:user|customer)) (\w+[^s\W])s\b", r"I \1"),
        (r"^(?:s?he|they) ", "I "),
        (r"^(?:[他她](?!们)|用户|客户)", "我"),
    ]
]


def fact_in(complaint: str) -> str:
    """One that is all framing comes back as it is."""
    bare = _FRAMES.sub(" ", " " + _DESPITE.sub("", " ".join(complaint.replace("’", "'").split())))
    bare = re.sub(r"(?i)\W+(?:but|and|yet|可是?|但是?|结果)\W*$", "", " ".join(bare.split())).strip(" ,.!?:，。！？：")
    for pattern, mine in _FIRST_PERSON:
        bare = pattern.sub(mine, bare)
    return bare or complaint


def claims_in(fact: str) -> list[Claim]:
    """Those that fill an attribute. Any phrase reads as something that one `does`, so that needs an "I" before it."""
    is_own = bool(re.match("I |我", fact))
    claims = [claim for claim in inference.reader().claims_in(fact) if claim.attribute and claim.value]
    return [claim for claim in claims if claim.attribute != "does" or (is_own and not claim.about)]
