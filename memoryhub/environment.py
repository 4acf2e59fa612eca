"""The settings that come from environment variables, each checked before anything starts."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import platformdirs
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PositiveInt, ValidationError

MOST_THREADS = 4
FERNET_KEY = r"[A-Za-z0-9+/_-]{43}="


class StartupError(Exception):
    """Something that the operator has to put right. The message says what, and is shown without a traceback."""


def _default_home() -> Path:
    # Root's Postgres runs as another user, who cannot look inside root's own folders.
    return Path("/var/lib/memoryhub") if os.geteuid() == 0 else platformdirs.user_data_path("memoryhub")


def _default_cache() -> Path:
    return Path("/var/cache/memoryhub") if os.geteuid() == 0 else platformdirs.user_cache_path("memoryhub")


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_THREADS)


def _absolute(folder: Path) -> Path:
    return folder.expanduser().resolve()


def _split(names: str) -> list[str]:
    return names.replace(",", " ").split()


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    is_plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not is_plain:
        raise ValueError("give an http:// or https:// address in ASCII, without spaces or a password")
    return url


def _fernet_keys(keys: list[str]) -> list[str]:
    if not all(re.fullmatch(FERNET_KEY, key) for key in keys):
        raise ValueError(
            "give 32 bytes in base64, as `openssl rand -base64 32` prints them; of several, the newest first"
        )
    return [key.replace("+", "-").replace("/", "_") for key in keys]  # Fernet takes only the URL-safe alphabet


def _base_address(url: str) -> str:
    if "?" in url or "#" in url or url.rstrip("/").endswith("/chat/completions"):
        raise ValueError("give only the part before /chat/completions, which often ends in /v1")
    return url


def _origin(url: str) -> str:
    origin = url.lower().removesuffix("/").removesuffix(":443")
    if not re.fullmatch(r"https://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?", origin):
        raise ValueError("give https:// and the host that people type, with no path")
    return origin


def _header_value(key: str) -> str:
    if not key.isascii() or not key.isprintable() or " " in key:
        raise ValueError("give the key alone, in ASCII, without spaces or line breaks")
    return key


Folder = Annotated[Path, AfterValidator(_absolute)]
WebAddress = Annotated[str, AfterValidator(_web_address)]
BaseAddress = Annotated[WebAddress, AfterValidator(_base_address)]
Key = Annotated[str, AfterValidator(_header_value)]
Names = Annotated[list[str], BeforeValidator(_split)]


class Environment(BaseModel):
    """Every variable that the hub reads, with its default and its limits."""

    model_config = ConfigDict(frozen=True)

    home: Folder = Field(alias="MEMORYHUB_HOME", default_factory=lambda: _absolute(_default_home()))
    cache: Folder = Field(alias="MEMORYHUB_CACHE", default_factory=lambda: _absolute(_default_cache()))
    embedder: str = Field(
        alias="MEMORYHUB_EMBEDDER", default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    )
    reranker: str = Field(alias="MEMORYHUB_RERANKER", default="cross-encoder/mmarco-mMiniLMv2-L12-H384-v1")
    whisper: str = Field(alias="MEMORYHUB_WHISPER", default="openai/whisper-small")
    threads: PositiveInt = Field(alias="MEMORYHUB_THREADS", default_factory=_default_threads)
    web_processes: PositiveInt = Field(alias="MEMORYHUB_WEB_PROCESSES", default=1)
    allowed_hosts: Names = Field(alias="MEMORYHUB_ALLOWED_HOSTS", default_factory=list)
    public_url: Annotated[WebAddress, AfterValidator(_origin)] = Field(alias="MEMORYHUB_PUBLIC_URL", default="")
    rate_limit: int = Field(alias="MEMORYHUB_RATE_LIMIT", default=60_000, ge=0)
    secret_key: str = Field(alias="MEMORYHUB_SECRET_KEY", default="", min_length=32, repr=False)
    master_key: Annotated[Names, AfterValidator(_fernet_keys)] = Field(
        alias="MEMORYHUB_MASTER_KEY", default_factory=list, repr=False
    )
    metrics_token: str = Field(alias="MEMORYHUB_METRICS_TOKEN", default="", min_length=32, repr=False)
    debug: bool = Field(alias="MEMORYHUB_DEBUG", default=False)
    webhook_url: WebAddress = Field(alias="MEMORYHUB_WEBHOOK_URL", default="", repr=False)
    webhook_secret: str = Field(alias="MEMORYHUB_WEBHOOK_SECRET", default="", min_length=16, repr=False)
    llm_url: BaseAddress = Field(alias="MEMORYHUB_LLM_URL", default="")
    llm_model: str = Field(alias="MEMORYHUB_LLM_MODEL", default="")
    llm_key: Key = Field(alias="MEMORYHUB_LLM_KEY", default="", repr=False)
    llm_vision: bool = Field(alias="MEMORYHUB_LLM_VISION", default=True)
    llm_timeout: float = Field(alias="MEMORYHUB_LLM_TIMEOUT", default=60, gt=0, le=600)
    llm_reply_tokens: PositiveInt = Field(alias="MEMORYHUB_LLM_REPLY_TOKENS", default=2000)
    llm_concurrency: PositiveInt = Field(alias="MEMORYHUB_LLM_CONCURRENCY", default=4, le=32)
    database_url: str = Field(alias="DATABASE_URL", default="", repr=False)
    broker_url: str = Field(alias="CELERY_BROKER_URL", default="", repr=False)

    @property
    def host_names(self) -> list[str]:
        public = re.sub(r"^https://|:\d+$", "", self.public_url)
        return [*self.allowed_hosts, public] if public else self.allowed_hosts


def read_environment(variables: Mapping[str, str] = os.environ) -> Environment:
    """Read and check the variables. A `StartupError` names each one that is wrong."""
    # Compose files and service units leave unset variables empty. Only for the reranker does empty mean something.
    given = {name: value for name, value in variables.items() if value or name == "MEMORYHUB_RERANKER"}
    if "MEMORYHUB_WEBHOOK_URL" in given and "MEMORYHUB_WEBHOOK_SECRET" not in given:
        raise StartupError("MEMORYHUB_WEBHOOK_SECRET: Set it too, so that the webhook's calls can be signed.")
    if ("MEMORYHUB_LLM_URL" in given) != ("MEMORYHUB_LLM_MODEL" in given):
        raise StartupError("MEMORYHUB_LLM_URL and MEMORYHUB_LLM_MODEL: Set both to use an LLM, or neither.")
    try:
        return Environment.model_validate(given)
    except ValidationError as error:
        raise StartupError("\n".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())) from None
