from layers.core.models.audit import AuditEntry
from layers.core.models.drafts import FitCase, PolicyDraft, PolicyFit
from layers.core.models.feedback import Feedback
from layers.core.models.forgetting import Cleanup, Forgotten
from layers.core.models.jobs import Job
from layers.core.models.llm import LlmUse
from layers.core.models.members import Invitation, Membership, Role
from layers.core.models.memories import Layer, Memory, Revision, State, Usage
from layers.core.models.owners import ApiKey, PolicyVersion, Subject, Workspace
from layers.core.models.passages import EmbeddingSpace, Passage
from layers.core.models.refusals import Refusal
from layers.core.models.reviews import ReviewItem
from layers.core.models.sealing import Sensitivity, UserKey
from layers.core.models.traces import Depth, Trace

__all__ = [
    "ApiKey",
    "AuditEntry",
    "Cleanup",
    "Depth",
    "EmbeddingSpace",
    "Feedback",
    "FitCase",
    "Forgotten",
    "Invitation",
    "Job",
    "Layer",
    "LlmUse",
    "Membership",
    "Memory",
    "Passage",
    "PolicyDraft",
    "PolicyFit",
    "PolicyVersion",
    "Refusal",
    "ReviewItem",
    "Revision",
    "Role",
    "Sensitivity",
    "State",
    "Subject",
    "Trace",
    "Usage",
    "UserKey",
    "Workspace",
]
