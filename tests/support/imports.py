"""Small files to import, and running their jobs in this process."""

import json

from django.core.files.uploadedfile import SimpleUploadedFile

from layers.core.jobs import finish_jobs
from layers.core.models import Job
from services.transfer.imports import lifecycle

CHATS = """conversation_id,role,content,timestamp
first,user,My dog is called Zorblax.,2021-03-04T09:00:00+08:00
first,assistant,What a fine name.,2021-03-04T09:01:00+08:00
first,user,,2021-03-04T09:02:00+08:00
second,user,We went rowing on the lake.,2022-06-01T10:00:00+08:00
"""
SAID_IN = {
    "cp1250": "Bydlím v Plzni a mám rád řízek.",
    "mac-roman": "J'habite à Genève et je préfère le café crème.",
    "cp1252": "Ich wohne in München – mit Zoë.",
    "gb18030": "我对花生过敏。",
    "cp932": "私は東京に住んでいます。",
    "utf-16": "我住在 Zürich。",
}


def notes(**by_user):
    """A mem0 export."""
    made = {"created_at": "2023-05-06T07:00:00Z"}
    return json.dumps(
        {"results": [{"id": user, "memory": text, "user_id": user, **made} for user, text in by_user.items()]}
    )


def as_upload(text=CHATS, name="history.csv", encoding="utf-8"):
    return SimpleUploadedFile(name, text.encode(encoding))


def upload(workspace, text=CHATS, **options):
    return lifecycle.receive(workspace=workspace, file=as_upload(text), actor="test", **options)


def finished(run):
    finish_jobs(run.workspace_id, None, Job.Lane.IMPORT)
    run.refresh_from_db()
    return run


def imported(workspace, text=CHATS, **options):
    return finished(upload(workspace, text, waits=False, **options))
