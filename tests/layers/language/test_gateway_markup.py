import json
import random

import pytest

from layers.language.noise import strip_markup

ROUTING = json.dumps({"message_id": "m77", "sender": "Ines", "timestamp": "2025-05-01T08:00Z"}, indent=1)
ENVELOPE = f"Chat details (untrusted metadata):\n```json\n{ROUTING}\n```\n"
NOTE = "<system-reminder>\nThe todo list is empty. Run `ls` first.\n</system-reminder>"
SAID = "The kettle leaks."


@pytest.mark.parametrize(
    "text",
    [
        f"{ENVELOPE}\n{SAID}",
        f'{ENVELOPE}\nSender (untrusted metadata):\n{{"label": "Ines"}}\n\n{SAID}',
        f'Replied message (untrusted, for context):\r\n```json\r\n{{"body": "see ``` here"}}\r\n```\r\n{SAID}',
        f"## Message metadata\n```json\n{ROUTING}\n```\n{SAID}",
        f"消息元数据：\n```\n{ROUTING}\n```\n{SAID}",
        f"{NOTE}\nInbound context:\n```json\n{ROUTING}\n```\n{SAID}",
        f"{NOTE}{NOTE}{SAID}",
        f"{SAID} {NOTE}",
        f"{SAID}\n{NOTE[:40]}",
    ],
)
def test_wrapping_is_left_out(text):
    assert strip_markup(text) == SAID


@pytest.mark.parametrize(
    "text",
    [
        f"Why does this fail to parse?\n```json\n{ROUTING}\n```",
        f"Here is the metadata:\n```json\n{ROUTING}\n```\nWhat is wrong with it?",
        f"The bot logs this.\nMessage metadata:\n```json\n{ROUTING}\n```\nWhy?",
        'Image metadata:\n```json\n{"width": 640, "date": "2024-01-01"}\n```\nIs it large enough?',
        "What does <system-reminder> mean?",
        "It goes between <system-reminder> and </system-reminder>",
        f"My prompt has this:\n```\n{NOTE}\n```",
    ],
)
def test_pasted_json_and_talk_about_wrapping_stay(text):
    assert strip_markup(text) == text


def test_whole_wrappers_in_any_order_leave_the_words_between_them():
    chance = random.Random(3)
    for _ in range(200):
        pieces = chance.choices([ENVELOPE, NOTE, SAID, "{", "a < b", "我养蜂。"], k=chance.randint(1, 8))
        said = [piece for piece in pieces if piece not in (ENVELOPE, NOTE)]
        assert strip_markup("\n".join(pieces)).split() == " ".join(said).split()
