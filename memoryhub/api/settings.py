"""Settings of DRF, its OpenAPI schema and its error format."""

from typing import Any

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["memoryhub.api.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["memoryhub.api.authentication.HasKey"],
    "DEFAULT_THROTTLE_CLASSES": ["memoryhub.api.authentication.KeyRate"],
    "DEFAULT_PARSER_CLASSES": ["memoryhub.api.codec.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["memoryhub.api.codec.Renderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "drf_standardized_errors.handler.exception_handler",
    "URL_FORMAT_OVERRIDE": None,
}

DRF_STANDARDIZED_ERRORS: dict[str, Any] = {"EXCEPTION_HANDLER_CLASS": "memoryhub.api.errors.ErrorHandler"}

SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "MemoryHub",
    "DESCRIPTION": "Post what was said, and recall the few memories that belong in the next prompt.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
    "ENUM_NAME_OVERRIDES": {
        "Layer": "layers.core.models.Layer.values",
        "MemoryState": "layers.core.models.State",
        "ImportState": "services.transfer.models.Import.State",
        "JobState": "layers.core.models.Job.State",
        "MediaState": "services.media.models.Attachment.State",
        "ConflictState": "layers.core.models.ReviewItem.State",
        "SkillState": "layers.procedural.models.Skill.State",
        "SkillOrigin": "layers.procedural.models.Skill.Origin",
        "CardOrigin": "layers.semantic.models.Card.Origin",
        "RunOutcome": "layers.procedural.models.Run.Outcome",
        "DiagnosisVerdict": "services.recall.diagnosis.causes.Cause",
        "FeedbackVerdict": "layers.core.models.Feedback.Verdict",
        "CardKind": "layers.semantic.models.CardKind",
        "KnowledgeKind": "layers.semantic.direct_cards.WORKSPACE_KINDS",
    },
    "COMPONENT_SPLIT_REQUEST": True,
}
