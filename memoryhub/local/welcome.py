"""What `up` tells its operator: where the hub is and, the first time, how to get in."""

import json
import secrets
import shlex
import sys

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.models import Q

from layers.core.keys import create_key
from layers.core.models import ApiKey
from layers.core.workspaces import ensure_workspace

ADMIN = "admin"
WORKSPACE = "default"
EXAMPLES = {
    "messages": {
        "user_id": "ada",
        "conversation_id": "first",
        "messages": [{"role": "user", "content": "I am allergic to peanuts, and I live in Lisbon."}],
    },
    "recall": {"user_id": "ada", "query": "What am I allergic to?"},
}


def welcome(url: str) -> None:
    # Printed before the commit: a start that dies in between leaves no secrets that nobody has seen.
    with transaction.atomic():
        access = _first_access(url) if _claim_first_start() else _reminders()
        addresses = ["", f"  Console    {url}/console/", f"  API docs   {url}/api/docs"]
        print(*addresses, *access, "", sep="\n", flush=True)


def _claim_first_start() -> bool:
    with connection.cursor() as cursor:
        # Several hubs may be started together on one outside database.
        cursor.execute("SELECT pg_advisory_xact_lock(hashtext('memoryhub.first_start'))")
    return not User.objects.filter(Q(is_superuser=True) | Q(username=ADMIN)).exists()


def _first_access(url: str) -> list[str]:
    password = secrets.token_urlsafe(15)
    User.objects.create_superuser(ADMIN, password=password)
    workspace = ensure_workspace(name=WORKSPACE, actor="command")
    key = create_key(workspace=workspace, role=ApiKey.Role.AGENT, actor="command", name="first start")
    return [
        f"  Username   {ADMIN}",
        f"  Password   {password}",
        f"  API key    {key}",
        "",
        "  The password and the key are shown only this once.",
        *_reminders(),
        "",
        "  Tell the hub something, then ask for it:",
        *(f"\n{_curl(f'{url}/api/v1/{route}', key, body)}" for route, body in EXAMPLES.items()),
    ]


def _reminders() -> list[str]:
    # As it was called, since scripts/run does not put the command on the PATH.
    command = shlex.quote(sys.argv[0])
    return [
        "",
        f"  A new password:  {command} changepassword {ADMIN}",
        f"  Another key:     {command} create_key {WORKSPACE} --role agent",
    ]


def _curl(url: str, key: str, body: object) -> str:
    headers = ["-H", f"Authorization: Bearer {key}", "-H", "Content-Type: application/json"]
    return shlex.join(["curl", url, *headers, "-d", json.dumps(body)])
