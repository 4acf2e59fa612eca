"""Images and clips, made on the spot."""

import subprocess
from base64 import b64encode
from io import BytesIO
from uuid import uuid4

from PIL import Image, ImageDraw, ImageFont

from layers.core.jobs import finish_jobs
from layers.core.models import EndUser, Job
from layers.working.posting import Incoming
from services.media.file_types import identify
from services.media.posting import upload


def picture(*lines, size=(640, 200), top=20, colour="white", format="PNG", font=None, **options):
    image = Image.new("RGB", size, colour)
    face = ImageFont.truetype(font, 32) if font else ImageFont.load_default(32)
    ImageDraw.Draw(image).multiline_text((20, top), "\n".join(lines), fill="black", font=face, spacing=16)
    image.save(saved := BytesIO(), format, **options)
    return saved.getvalue()


def spoken(words):
    return subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", words], capture_output=True, check=True
    ).stdout


def image_part(data, **more):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64encode(data).decode()}"}, **more}


def audio_part(data, **more):
    return {"type": "input_audio", "input_audio": {"data": b64encode(data).decode(), "format": "wav"}, **more}


def attach(workspace, data, caption="", user="ada", **post):
    """Upload it, and leave its jobs queued."""
    message, names = Incoming("user", id=uuid4().hex), {"user_id": user, "conversation_id": "c", "actor": "test"}
    return upload(media=identify(data, caption=caption), message=message, workspace=workspace, **names, **post)


def read_files():
    """Run every user's jobs here. It raises `HubError` if one fails."""
    for end_user in EndUser.objects.all():
        for lane in (Job.Lane.MAIN, Job.Lane.MEDIA):
            finish_jobs(end_user.workspace_id, end_user.pk, lane)
