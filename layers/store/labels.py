"""Which user a namespace names, when no template has said so.

An id is a whole label, compared exactly, and may stand anywhere. The words that namespaces are built from name nobody,
or else a user called `memories` would own everyone's items.
"""

import re
from collections.abc import Collection, Container, Sequence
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


def owner_named(namespace: Sequence[str], users: Container[str], peers: Container[str] = ()) -> str | None:
    """The label that names the namespace's user, given the ids that are known to be users', and their `peers_of`.

    Of several it is the first: `("bob", "friends", "ada")` is Bob's. But in `("acme", "ada")`, with nothing between
    the two, and in `("acme", "users", "ada")`, the first is a tenant.
    """
    if all(map(_is_common, namespace)):
        return _common_word_as_id(namespace)
    for place, (previous, label) in enumerate(pairwise(["", *namespace])):
        if _is_common(label):
            continue
        following = next((one for one in namespace[place + 1 :] if one not in USER_WORDS), "")
        heads_a_user = following in users and not _is_common(following)
        is_tenant = heads_a_user and (not previous or previous in GROUP_WORDS)
        if previous in USER_WORDS or label in peers or (label in users and not is_tenant):
            return label
    return None


def peers_of(user_id: str, namespaces: Collection[Sequence[str]]) -> set[str]:
    """Find the ids that stand where this user's does, and so are users too, though the hub may not know them.

    Beside Ada's `("memories", "ada")`, a `("memories", "bob")` shows that `("memories", "bob", "ada")` is Bob's.
    """
    split = [_around_first_id(namespace) for namespace in namespaces]
    own = {around for label, around in split if label == user_id}
    return {label for label, around in split if around in own} - {user_id}


def names_nobody_sooner(namespace: Sequence[str], user_id: str) -> bool:
    """Say whether no earlier label could be the owner's id. `("memories", "bob", "travel")` may be Bob's topic."""
    place = namespace.index(user_id)
    if place and namespace[place - 1] in USER_WORDS:
        return True
    return all(_is_common(label) or previous in GROUP_WORDS for previous, label in pairwise(["", *namespace[:place]]))


def _around_first_id(namespace: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The first label that may be an id, and the namespace with a blank in its place."""
    for place, label in enumerate(namespace):
        if not _is_common(label):
            return label, (*namespace[:place], "", *namespace[place + 1 :])
    return "", tuple(namespace)


def _common_word_as_id(namespace: Sequence[str]) -> str | None:
    """Only where an id must stand: in `("users", "notes")` and `("memories", "memories")`."""
    return next((label for previous, label in pairwise(namespace) if previous in USER_WORDS or previous == label), None)


def _is_common(label: str) -> bool:
    """Whether it is made of nothing but such words, as `user_memories` is."""
    return all(_is_common_word(word) for word in re.split(r"[-_ ]", label.lower()))


def _is_common_word(word: str) -> bool:
    return word in USER_WORDS or word in GROUP_WORDS or word in CONTENT_WORDS or word.removesuffix("s") in CONTENT_WORDS
