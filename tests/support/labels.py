"""A few users who have said the same things, and golden questions about them."""

from layers.core.jobs import finish_jobs
from layers.core.policy_drafts import edit_draft
from services.evaluation.golden import add_question

ANSWERS = {
    "What happened to the ferry?": "The ferry was cancelled because of fog.",
    "Who repaired the boiler?": "A plumber from Leeds repaired the boiler.",
    "How did the chess match end?": "The chess match ended in a stalemate.",
    "What was served at the wedding?": "They served paella at the wedding.",
}
CHATTER = [f"Shelf {number} holds spare cables." for number in range(8)]


def label(tell, users):
    for user in users:
        memories = tell(*ANSWERS.values(), *CHATTER, user=user)
        for query, memory in zip(ANSWERS, memories, strict=False):
            add_question(end_user=memory.end_user, query=query, should=[memory], actor="test")


def draft(workspace, **changes):
    edit_draft(workspace=workspace, changes=changes, actor="test")


def work(workspace):
    finish_jobs(workspace.pk, None)
