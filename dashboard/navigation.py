"""The sidebar."""

from collections.abc import Callable
from dataclasses import dataclass

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Entry:
    label: StrOrPromise
    url_name: str
    icon: str
    """The id of a symbol in static/console/icons.svg."""
    counts_waiting: bool = False
    """It shows how many review items need a person."""

    @property
    def url(self) -> str:
        return reverse(self.url_name)


HOME = Entry(_("Overview"), "admin:index", "overview")
SECTIONS: dict[StrOrPromise, list[Entry]] = {
    "": [HOME],
    _("Recall"): [
        Entry(_("Turns"), "admin:core_trace_changelist", "turns"),
        Entry(_("Playground"), "admin:playground", "playground"),
        Entry(_("Diagnosis"), "admin:diagnosis", "diagnosis"),
        Entry(_("Feedback"), "admin:core_feedback_changelist", "feedback"),
    ],
    _("Quality"): [
        Entry(_("Evaluations"), "admin:evaluation_evaluation_changelist", "evaluations"),
        Entry(_("Golden questions"), "admin:evaluation_goldenquestion_changelist", "golden"),
        Entry(_("Tuning"), "admin:tuning", "tuning"),
    ],
    _("Data"): [
        Entry(_("Review"), "admin:review", "review", counts_waiting=True),
        Entry(_("Memories"), "admin:core_memory_changelist", "memories"),
        Entry(_("Knowledge"), "admin:knowledge", "knowledge"),
        Entry(_("Skills"), "admin:procedural_skill_changelist", "skills"),
        Entry(_("Runs"), "admin:procedural_run_changelist", "runs"),
        Entry(_("Messages"), "admin:working_message_changelist", "messages"),
        Entry(_("Conversations"), "admin:working_conversation_changelist", "conversations"),
        Entry(_("Users"), "admin:core_subject_changelist", "users"),
    ],
    _("Operations"): [
        Entry(_("Jobs"), "admin:core_job_changelist", "jobs"),
        Entry(_("Forgetting"), "admin:forgetting", "forgetting"),
        Entry(_("Policy"), "admin:core_policyversion_changelist", "policy"),
        Entry(_("Audit"), "admin:core_auditentry_changelist", "audit"),
    ],
    # The last section folds into the footer, so that the rest fit a laptop's window.
    _("Settings"): [
        Entry(_("Imports"), "admin:transfer_import_changelist", "imports"),
        Entry(_("Members"), "admin:core_membership_changelist", "users"),
        Entry(_("API keys"), "admin:core_apikey_changelist", "keys"),
        Entry(_("Workspaces"), "admin:core_workspace_changelist", "workspaces"),
        Entry(_("Accounts"), "admin:auth_user_changelist", "accounts"),
        Entry(_("API docs"), "api-docs", "docs"),
    ],
}


def sections_for(is_open: Callable[[str], bool]) -> list[tuple[StrOrPromise, list[Entry]]]:
    return [(heading, [entry for entry in entries if is_open(entry.url_name)]) for heading, entries in SECTIONS.items()]


def current_entry(request: HttpRequest) -> Entry | None:
    if request.path == HOME.url:
        return HOME
    entries = (entry for section in SECTIONS.values() for entry in section if entry is not HOME)
    return next((entry for entry in entries if request.path.startswith(entry.url)), None)
