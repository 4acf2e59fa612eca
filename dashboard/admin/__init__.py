"""Importing a module registers its pages with the console."""

from dashboard.admin import (  # noqa: F401
    accounts,
    audit,
    conversations,
    jobs,
    keys,
    memories,
    messages,
    playground,
    policies,
    runs,
    skills,
    subjects,
    turns,
    workspaces,
)
from dashboard.knowledge import views as knowledge  # noqa: F401
from dashboard.review import cards, views  # noqa: F401
from dashboard.review import skills as skill_reviews  # noqa: F401
