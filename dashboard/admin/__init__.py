"""Loads every module that has pages. Importing one registers its pages with the console, so list a new one here."""

from importlib import import_module

PAGES = (
    "spot_checks",
    "admin.accounts",
    "admin.audit",
    "admin.conversations",
    "admin.imports",
    "admin.jobs",
    "admin.keys",
    "admin.members",
    "admin.memories",
    "admin.messages",
    "admin.skills",
    "admin.turns",
    "admin.users",
    "admin.workspaces",
    "evaluation.questions",
    "evaluation.runs",
    "forgetting.views",
    "knowledge.views",
    "overview.views",
    "review.conflicts",
    "review.memories",
    "review.skills",
    "review.views",
    "tuning.views",
)

for module in PAGES:
    import_module(f"dashboard.{module}")
