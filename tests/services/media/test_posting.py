import random
import select
import socket
from base64 import b64encode, encodebytes, urlsafe_b64encode
from io import BytesIO

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from layers.core.errors import HubError
from layers.core.policy import Privacy
from layers.core.sensitive_data import guard_json
from layers.working.models import Message
from services.media import file_types, files, posting
from services.media.models import Attachment
from tests.support.media import attach, image_part, picture, read_files
from tests.support.members import member

pytestmark = pytest.mark.smoke

PNG = picture(size=(64, 64))
SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def upload(api, data, name="photo.png", **fields):
    file = SimpleUploadedFile(name, data, "image/png")
    return api.post("/api/v1/media", {"user_id": "ada", "file": file, **fields})


@pytest.mark.parametrize(
    "part",
    [
        image_part(PNG),
        {"type": "input_image", "image_url": f"DATA:text/html;base64,{encodebytes(PNG).decode()}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/gif", "data": b64encode(PNG).decode()}},
        {"type": "input_audio", "input_audio": {"data": urlsafe_b64encode(PNG).decode().rstrip("="), "format": "wav"}},
    ],
)
def test_a_part_is_known_by_its_bytes_whatever_it_claims(part):
    media = posting.media_of(part)
    assert (media.data, media.format.content_type) == (PNG, "image/png")


def test_the_guard_never_alters_a_stand_in():
    dice = random.Random(1)
    stand_ins = [posting.stand_in(file_types.Media(dice.randbytes(8), file_types.FORMATS[0])) for _ in range(300)]
    assert guard_json(stand_ins, rules=Privacy(), asked="medium")[0] == stand_ins


def test_the_bytes_leave_the_message_for_an_encrypted_file_and_a_retry_adds_nothing(say, api, stored):
    first, again = say("Look.", image_part(PNG)), say("Look.", image_part(PNG))
    assert (again["duplicates"], again["media"]) == (1, first["media"])
    assert len(str(Message.objects.get().attachments)) < 100
    (file,) = stored()
    assert b"PNG" not in file.read_bytes()
    reply = api.read(f"media/{first['media'][0]['id']}/file")
    assert (reply.content, reply["Content-Type"], reply["X-Content-Type-Options"]) == (PNG, "image/png", "nosniff")
    assert "sandbox" in reply["Content-Security-Policy"]
    assert say("Look.", image_part(picture(colour="red")))["accepted"] == 1


def test_a_link_is_never_fetched(say, api):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/cat.png"
        links = [{"type": "image_url", "image_url": {"url": url}}, {"type": "image", "source": {"url": url}}]
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n".encode()
        receipt = say(f"My cat is at {url}", *links, image_part(b"ID3\x03\0\0\0\0\0\0" + playlist))
        with pytest.raises(HubError, match=r"damaged|no sound"):
            read_files()
        assert api.send("search", {"user_id": "ada", "media": links[0]}).status_code == 400
        assert select.select([server], [], [], 0)[0] == []
    assert ["never fetches" in one["reason"] for one in receipt["media_skipped"]] == [True, True]


def test_a_part_that_is_no_file_of_ours_costs_the_turn_nothing(say, stored):
    (skipped,) = say("My logo.", image_part(SVG))["media_skipped"]
    assert "not a PNG" in skipped["reason"]
    assert (Message.objects.get().text, Message.objects.get().attachments, stored()) == (
        "My logo.",
        [image_part(SVG)],
        [],
    )


def test_an_upload_is_refused_with_its_cause(api, stored):
    Image.new("1", (8000, 7000)).save(vast := BytesIO(), "PNG")
    for data, status, cause in [
        (SVG, 400, "not a PNG"),
        (b"", 400, "not a PNG"),
        (PNG[:12], 400, "damaged"),
        (vast.getvalue(), 400, "million pixels"),
        (PNG + bytes(file_types.LARGEST_FILE), 400, "14 MB"),
        (bytes(21 * 2**20), 413, "20 MB"),
    ]:
        reply = upload(api, data)
        assert (reply.status_code, cause in reply.json()["errors"][0]["detail"]) == (status, True)
    assert stored() == []


def test_an_upload_comes_as_a_form_or_as_json_and_is_kept_once_for_its_id(api):
    first = upload(api, PNG, name="../x.html", caption="Pepper", message_id="m").json()
    again = api.send("media", {"user_id": "ada", "file": b64encode(PNG).decode(), "message_id": "m"}).json()
    assert (first["caption"], first["conversation_id"], again) == ("Pepper", "uploads", first)
    assert api.read("media", user_id="ada").json()["results"] == [first]


def test_a_post_that_fails_leaves_no_file(say, stored, monkeypatch):
    write = files.write

    def write_only_one(*arguments):
        if stored():
            raise OSError("No space left on device")
        write(*arguments)

    monkeypatch.setattr(files, "write", write_only_one)
    with pytest.raises(OSError):
        say(image_part(PNG), image_part(picture()))
    assert (stored(), Message.objects.count(), Attachment.objects.count()) == ([], 0, 0)


def test_the_console_shows_a_file_with_its_message_memory_and_conversation(workspace, writing):
    attachment = attach(workspace, PNG, caption='"><b>Pepper</b> on the beach')
    read_files()
    viewer, source = member("vera", {workspace: "viewer"}), f"/console/media/{attachment.pk}/"
    message, memory = attachment.message, attachment.extracts.get().memory
    for page in (f"messages/{message.pk}", f"memories/{memory.pk}", f"conversations/{message.conversation_id}"):
        html = viewer.get(f"/console/{page}/").content.decode()
        assert (f'<img src="{source}"' in html, "<b>Pepper" in html) == (True, False)
    assert viewer.get(source).content == PNG
