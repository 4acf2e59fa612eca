"""Django's, DRF's and Celery's settings.

Importing this module starts nothing and writes nothing. docs/operations.md lists the variables that it reads.
"""

from datetime import timedelta
from pathlib import Path

import django_stubs_ext
from celery.schedules import crontab

from memoryhub.database import database_settings
from memoryhub.environment import read_environment
from memoryhub.home import Home

# Lets annotations such as ModelAdmin[Memory] be evaluated.
django_stubs_ext.monkeypatch()

_environment = read_environment()
_home = Home(_environment.home)
_package = Path(__file__).resolve().parent
# The wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

MEMORYHUB_HOME = _environment.home
MEMORYHUB_CACHE = _environment.cache
MEMORYHUB_EMBEDDER = _environment.embedder
MEMORYHUB_RERANKER = _environment.reranker
MEMORYHUB_WHISPER = _environment.whisper
MEMORYHUB_THREADS = _environment.threads
MEMORYHUB_WEBHOOK_URL = _environment.webhook_url
MEMORYHUB_WEBHOOK_SECRET = _environment.webhook_secret
MEMORYHUB_METRICS_TOKEN = _environment.metrics_token
MEMORYHUB_RATE_LIMIT = _environment.rate_limit
MEMORYHUB_MASTER_KEY = _environment.master_key
MEMORYHUB_LLM_URL = _environment.llm_url
MEMORYHUB_LLM_MODEL = _environment.llm_model
MEMORYHUB_LLM_KEY = _environment.llm_key
MEMORYHUB_LLM_VISION = _environment.llm_vision
MEMORYHUB_LLM_TIMEOUT = _environment.llm_timeout
MEMORYHUB_LLM_REPLY_TOKENS = _environment.llm_reply_tokens

DEBUG = _environment.debug
SECRET_KEY = _environment.secret_key or _home.secret_key()
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_environment.host_names]

if _environment.public_url:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _environment.public_url.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = [r"^readyz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    CSRF_TRUSTED_ORIGINS = [_environment.public_url]

INSTALLED_APPS = [
    "memoryhub",
    "dashboard",
    "layers.core",
    "layers.working",
    "layers.episodic",
    "services.media",
    "layers.semantic",
    "layers.procedural",
    "services.llm",
    "services.writing",
    "services.store",
    "services.forgetting",
    "services.transfer",
    "services.metrics",
    "services.evaluation",
    "services.evaluation.tuning",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "drf_standardized_errors",
]

MIDDLEWARE = [
    "memoryhub.security.requests.request_id",
    "memoryhub.security.requests.protective",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.access.MissingKeyMiddleware",
    "memoryhub.security.audit.audited",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "memoryhub.urls"
WSGI_APPLICATION = "memoryhub.wsgi.application"
DATA_UPLOAD_MAX_MEMORY_SIZE = 20 * 1024 * 1024

DATABASES = {"default": database_settings(url=_environment.database_url, home=_home)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

MEDIA_ROOT = _home.files
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "memoryhub.uploads.EncryptedUploadHandler",
]
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
# Files are served from where they were installed, so there is nothing to collect.
WHITENOISE_USE_FINDERS = True

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["memoryhub.api.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["memoryhub.api.authentication.HasKey"],
    "DEFAULT_THROTTLE_CLASSES": ["memoryhub.api.authentication.KeyRate"],
    "DEFAULT_PARSER_CLASSES": ["memoryhub.api.codec.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["memoryhub.api.codec.Renderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "drf_standardized_errors.handler.exception_handler",
    "URL_FORMAT_OVERRIDE": None,
}

DRF_STANDARDIZED_ERRORS = {"EXCEPTION_HANDLER_CLASS": "memoryhub.api.errors.ErrorHandler"}

SPECTACULAR_SETTINGS = {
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

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# Browsers share cookies between ports, and other Django projects run on localhost too.
SESSION_COOKIE_NAME = "memoryhub_session"
LANGUAGE_COOKIE_NAME = "memoryhub_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOGIN_REDIRECT_URL = "admin:index"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# By address and never by account, so that a stranger can lock out only themselves.
AXES_LOCKOUT_PARAMETERS = ["ip_address"]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_CLIENT_IP_CALLABLE = "memoryhub.security.audit.client_address"
AXES_USERNAME_CALLABLE = "memoryhub.security.audit.no_username"
AXES_LOCKOUT_CALLABLE = "memoryhub.security.audit.locked_out"
# The page to go to next may name an end user.
AXES_SENSITIVE_PARAMETERS = ["username", "next", "csrfmiddlewaretoken"]
# The audit has the sign-ins.
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
TIME_ZONE = "UTC"
USE_TZ = True

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "discreet": {"()": "memoryhub.logs.DiscreetFormatter", "fmt": "%(asctime)s %(levelname)s %(name)s %(message)s"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "discreet"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # These come with handlers of their own, which would print what the formatter leaves out.
        "django": {"handlers": [], "level": "WARNING"},
        "gunicorn.error": {"handlers": [], "level": "WARNING", "propagate": True},
        # A 4xx is explained to its caller.
        "django.request": {"level": "ERROR"},
        # The audit has each failed sign-in.
        "axes": {"level": "ERROR"},
        # Celery reports the same outage, once and not for every attempt.
        "psycopg.pool": {"level": "ERROR"},
    },
}

REDIS_OPTIONS = {
    "max_retries": 0,
    "socket_connect_timeout": 0.5,
    # A frozen Redis still accepts connections.
    "socket_timeout": 2,
    # Acknowledgements that fail in an outage would leave a busy worker full for good. A lost task is sent again anyway.
    "ack_emulation": False,
}
CELERY_BROKER_URL = _environment.broker_url or "pgmq://database"
if _environment.broker_url:
    CELERY_BROKER_TRANSPORT_OPTIONS = REDIS_OPTIONS
else:
    CELERY_BROKER_TRANSPORT = "memoryhub.broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "max_retries": 0,
        "visibility_timeout": 60,
        "wait_time_seconds": 1,
        "poll_interval_ms": 50,
        # The pause between two tasks. An idle worker waits in the long poll.
        "polling_interval": 0.01,
    }
# A task that could not be published is found by the sweeper, so no request waits for the broker to return.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_CONNECTION_TIMEOUT = 0.5
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# Otherwise Celery connects to the database anew for every task, and Postgres plans each statement again.
CELERY_DB_REUSE_MAX = 100
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_REJECT_ON_WORKER_LOST = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
# Remote control is a second queue, and waiting on it would delay the first.
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
# Kept in memory: a schedule file does not survive a kill.
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_BEAT_SCHEDULE = {
    "sweep jobs": {"task": "memoryhub.sweep_jobs", "schedule": 10, "options": {"expires": 30}},
    "count events": {"task": "memoryhub.count_events", "schedule": 10, "options": {"expires": 30}},
    "expire cards": {"task": "memoryhub.expire_cards", "schedule": 60, "options": {"expires": 120}},
    "close idle": {"task": "memoryhub.close_idle_conversations", "schedule": 60, "options": {"expires": 120}},
    "close reviews": {"task": "memoryhub.close_overtaken_reviews", "schedule": 60, "options": {"expires": 120}},
    "sweep memories": {"task": "memoryhub.sweep_memories", "schedule": 60, "options": {"expires": 120}},
    "tidy imports": {"task": "memoryhub.tidy_imports", "schedule": 60, "options": {"expires": 120}},
    "spot checks": {"task": "memoryhub.draw_spot_checks", "schedule": 900, "options": {"expires": 900}},
    # Hourly, because each workspace has its own night.
    "distil": {"task": "memoryhub.distil", "schedule": crontab(minute=0), "options": {"expires": 3000}},
    "evaluate": {"task": "memoryhub.evaluate", "schedule": crontab(minute=10), "options": {"expires": 3000}},
}
