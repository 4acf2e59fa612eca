"""mem0's four ids. Its API and its exports must agree on where each is kept."""

from collections.abc import Mapping

from layers.transfer.formats.reading import LONGEST_USER_ID

IDS = ("user_id", "run_id", "agent_id", "app_id")
IN_METADATA = {"run_id": "mem0_run_id", "app_id": "mem0_app_id"}
# What is added for no user is kept under a user who stands in, since the workspace's own memories reach every user.
STAND_IN = "mem0:"


def owner_of(ids: Mapping[str, str]) -> str:
    """The user, or a stand-in named after the narrowest of the other ids."""
    if "user_id" in ids:
        return ids["user_id"]
    named = (f"{name.removesuffix('_id')}:{ids[name]}" for name in IDS if name in ids)
    return f"{STAND_IN}{next(named, 'anyone')}"[:LONGEST_USER_ID]
