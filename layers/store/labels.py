"""Which user a namespace names, when no template has said so.

An id is a whole label, compared exactly, and may stand anywhere. The words that namespaces are built from name nobody,
or else a user called `memories` would own everyone's items.
"""

import re
from collections.abc import Container, Sequence
from itertools import pairwise


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


USER_WORDS = _words("user users user_id 用户")
GROUP_WORDS = _words("""
    org orgs organization organizations organisation organisations tenant tenants team teams company companies
    workspace workspaces group groups project projects app apps application applications
""")
CONTENT_WORDS = _words("""
    account agent archive assistant bookmark cache chat chatbot chitchat client collection config contact context
    conversation core customer data doc document email entities entity episode episodic event example
    experience fact favorite favourite feedback file filesystem friend global goal histories history id index info
    insight instruction interest item knowledge langgraph langmem log long member memories memory message meta
    metadata namespace note people persona personal plan pref preference private procedural procedure profile prompt
    public recall record reflection reminder rule run semantic session setting shared short skill state store
    summaries summary system task term thread todo tool topic triple
    记忆 偏好 设置 笔记 资料 画像 对话 会话 历史
""")


def owner_named(namespace: Sequence[str], users: Container[str]) -> str | None:
    """The label that names the namespace's user, given the ids that are known to be users'.

    Of several it is the first: `("bob", "friends", "ada")` is Bob's. But in `("acme", "ada")`, with nothing between
    the two, the first is a tenant.
    """
    if all(map(_is_common, namespace)):
        return _common_word_as_id(namespace)
    before, after = ["", *namespace], [*namespace[1:], ""]
    for previous, label, following in zip(before, namespace, after, strict=False):
        if _is_common(label):
            continue
        is_announced = previous in USER_WORDS and _is_common(following)
        heads_a_user = following in users and not _is_common(following)
        is_tenant = heads_a_user and (not previous or previous in GROUP_WORDS)
        if is_announced or (label in users and not is_tenant):
            return label
    return None


def _common_word_as_id(namespace: Sequence[str]) -> str | None:
    """Only where an id must stand: in `("users", "notes")` and `("memories", "memories")`."""
    return next((label for previous, label in pairwise(namespace) if previous in USER_WORDS or previous == label), None)


def _is_common(label: str) -> bool:
    """Whether it is made of nothing but such words, as `user_memories` is."""
    return all(_is_common_word(word) for word in re.split(r"[-_ ]", label.lower()))


def _is_common_word(word: str) -> bool:
    return word in USER_WORDS or word in GROUP_WORDS or word in CONTENT_WORDS or word.removesuffix("s") in CONTENT_WORDS
