from layers.core.encryption import Sensitivity, UserKey
from layers.core.models.activity import AuditEntry, FitCase, Job, LlmUse, PolicyDraft, PolicyFit, Refusal
from layers.core.models.memories import (
    Cleanup,
    EmbeddingSpace,
    Forgotten,
    Layer,
    Memory,
    Passage,
    ReviewItem,
    Revision,
    State,
    Usage,
)
from layers.core.models.owners import ApiKey, EndUser, Invitation, MemberRole, Membership, PolicyVersion, Workspace
from layers.core.models.traces import Depth, Feedback, Trace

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
