"""Importing a module registers its pages with the console."""

from dashboard import attachments, joining, spot_checks  # noqa: F401
from dashboard.admin import (  # noqa: F401
    accounts,
    audit,
    conversations,
    imports,
    jobs,
    keys,
    members,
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
from dashboard.evaluation import questions  # noqa: F401
from dashboard.evaluation import runs as evaluations  # noqa: F401
from dashboard.forgetting import views as forgetting  # noqa: F401
from dashboard.knowledge import views as knowledge  # noqa: F401
from dashboard.overview import views as overview  # noqa: F401
from dashboard.review import cards, views  # noqa: F401
from dashboard.review import memories as memory_reviews  # noqa: F401
from dashboard.review import proposals as proposal_reviews  # noqa: F401
from dashboard.review import skills as skill_reviews  # noqa: F401
from dashboard.tuning import views as tuning  # noqa: F401
