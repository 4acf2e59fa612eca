"""The tables that every layer shares."""

from layers.core.models.activity import AuditEntry, FitCase, Job, LlmUse, PolicyDraft, PolicyFit, Refusal
from layers.core.models.encryption import Sensitivity, UserKey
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
    "EndUser",
    "Feedback",
    "FitCase",
    "Forgotten",
    "Invitation",
    "Job",
    "Layer",
    "LlmUse",
    "MemberRole",
    "Membership",
    "Memory",
    "Passage",
    "PolicyDraft",
    "PolicyFit",
    "PolicyVersion",
    "Refusal",
    "ReviewItem",
    "Revision",
    "Sensitivity",
    "State",
    "Trace",
    "Usage",
    "UserKey",
    "Workspace",
]
