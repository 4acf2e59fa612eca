import gzip
import json
import random
import zipfile
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from layers.language.text_files import UnreadableFile
from services.formats import json_items, sources
from services.formats.detection import open_file
from services.formats.records import ImportedMemory, SkippedRecords, Talk
from tests.support.imports import SAID_IN


@pytest.fixture
def read(tmp_path):
    """The format, the turns and notes, and what was skipped."""

    def read(content, **options):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (path := tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        kept, skipped = [], Counter()
        with open_file(path, **options) as file:
            for record in file:
                if isinstance(record, SkippedRecords):
                    skipped[record.reason] += record.count
                else:
                    kept += record.turns if isinstance(record, Talk) else [record]
        return file.format, kept, skipped

    return read


def texts(result):
    return [one.text for one in result[1]]


def chat(*said):
    return {"messages": [{"role": "user", "content": text} for text in said]}


def tree(name):
    nodes = {
        key: {"parent": parent, "message": {"author": {"role": "user"}, "content": {"parts": [key]}}}
        for key, parent in [("first", None), ("kept", "first"), ("dropped", "first")]
    }
    return [{"id": name, "mapping": nodes, "current_node": "kept"}]


def zipped(folder, files):
    with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return (folder / "export.zip").read_bytes()


def test_a_split_chatgpt_zip_gives_the_kept_branches_and_no_uploads(read, tmp_path):
    files = {"conversations-000.json": tree("a"), "conversations-001.json": tree("b"), "upload.json": chat("no")}
    result = read(zipped(tmp_path, files))
    assert texts(result) == ["first", "kept"] * 2
    assert result[::2] == ("chatgpt", {"other_branch": 2, "other_file": 1})


def test_gzip_and_a_zip_within_a_zip_are_unpacked(read, tmp_path):
    nested = zipped(tmp_path, {"Conversations__1.zip": zipped(tmp_path, {"conversations.json": tree("a")})})
    assert read(nested) == read(gzip.compress(json.dumps(tree("a")).encode())) == read(tree("a"))


@pytest.mark.parametrize(
    "message",
    [
        {"metadata": {"user_context_message_data": {"about_user_message": "I am a vet."}}},
        {"content": {"content_type": "user_editable_context", "user_profile": "The user said:\n```I am a vet.```"}},
    ],
)
def test_chatgpts_custom_instructions_are_read_once(read, message):
    talks = [{"id": name, "mapping": {"n": {"message": {"author": {"role": "user"}, **message}}}} for name in "ab"]
    _, (note,), _ = read(talks)
    assert (type(note), note.text) == (ImportedMemory, "I am a vet.")


def test_a_claude_zip_gives_the_newest_branch_and_the_memories(read, tmp_path):
    messages = [
        {"uuid": key, "parent_message_uuid": parent, "sender": "human", "text": key, "created_at": f"2024-03-0{day}"}
        for key, parent, day in [("first", "root", 1), ("kept", "first", 3), ("dropped", "first", 2)]
    ]
    files = {
        "conversations.json": [{"uuid": "c", "chat_messages": messages}],
        "memories.json": [{"conversations_memory": "**Work**\n\nAda is a vet.\n\n**Home**\nAda lives in Leeds."}],
        "users.json": [{"uuid": "u"}],
    }
    result = read(zipped(tmp_path, files))
    assert texts(result) == ["first", "kept", "Ada is a vet.", "Ada lives in Leeds."]
    assert result[::2] == ("claude", {"other_branch": 1, "other_file": 1})


@pytest.mark.parametrize(
    "sheet",
    [
        "Question;Answer;Date\nHi;Hello;2024/3/15 9:30\n",
        "问题,回答,时间\nHi,Hello,15/03/2024 09:30\n",
        "time,user,message\n2024-03-15 09:30,User,Hi\n2024-03-15 09:30,Assistant,Hello\n",
        "日期,时间,角色,内容\n2024/3/15,2024/3/15 9:30,用户,Hi\n2024/3/15,9:30,助手,Hello\n",
    ],
    ids=range(4),
)
def test_a_sheet_says_who_speaks_and_when_in_many_ways(read, sheet):
    at = datetime(2024, 3, 15, 9, 30, tzinfo=UTC)
    assert [(one.role, one.text, one.at) for one in read(sheet)[1]] == [("user", "Hi", at), ("assistant", "Hello", at)]


def test_claudes_tool_results_are_turns_and_its_reasoning_is_left_out(read):
    parts = [{"type": "thinking"}, {"type": "tool_use", "name": "f"}, {"type": "tool_result", "content": "7"}]
    message = {"uuid": "m", "sender": "assistant", "content": [*parts, {"type": "text", "text": "Seven"}]}
    _, (call, result, reply), skipped = read([{"uuid": "c", "chat_messages": [message]}])
    assert (result.tool_call_id, reply.text, skipped) == (call.tool_calls[0]["id"], "Seven", {"hidden": 1})


def test_a_tools_error_stays_an_error(read):
    parts = [{"type": "tool_use", "name": "f"}, {"type": "tool_result", "content": "No such order", "is_error": True}]
    _, (_, result), _ = read([{"uuid": "c", "chat_messages": [{"uuid": "m", "sender": "assistant", "content": parts}]}])
    assert result.text == "Error: No such order"


@pytest.mark.parametrize(
    ("content", "name", "text"),
    [
        ([{"conversations": [{"from": "human", "value": "a\0\ud83d"}]}], "sharegpt", "a\ufffd\ufffd"),
        ({"count": 1, "results": [{"memory": "Likes tea"}]}, "mem0", "Likes tea"),
        ({"facts": [{"content": "Likes tea"}]}, "deerflow", "Likes tea"),
        ({"entities": [{"name": "Ada", "observations": ["Likes tea"]}], "relations": []}, "mcp", "Ada: Likes tea"),
        ([{"conversation": {"speaker_a": "A", "session_1": [{"speaker": "A", "text": "Hi"}]}}], "locomo", "Hi"),
        ([{"role": "user", "content": "Hi"}], "openai", "Hi"),
    ],
)
def test_the_format_is_detected(read, content, name, text):
    result = read(content)
    assert (result[0], texts(result)) == (name, [text])
    assert isinstance(result[1][0], ImportedMemory) == (name in ("mem0", "deerflow", "mcp"))


@pytest.mark.parametrize(("encoding", "separator"), [("gbk", ","), ("utf-16", "\t"), ("utf-8-sig", ";")])
def test_a_chinese_transcript_loads_as_a_spreadsheet_saves_it(read, encoding, separator):
    sheet = "聊天记录\r\n时间,角色,内容\r\n\r\n2024年3月5日 下午2:30,用户,我对花生过敏\r\n".replace(",", separator)
    _, (turn,), _ = read(sheet.encode(encoding), zone=ZoneInfo("Asia/Shanghai"))
    assert (turn.role, turn.text, turn.at) == ("user", "我对花生过敏", datetime(2024, 3, 5, 6, 30, tzinfo=UTC))


@pytest.mark.parametrize(("encoding", "said"), SAID_IN.items())
def test_a_transcript_is_read_in_the_encoding_that_it_was_saved_in(read, tmp_path, encoding, said):
    sheet = f"role,content\r\nuser,{said}\r\n".encode(encoding)
    assert texts(read(sheet)) == texts(read(zipped(tmp_path, {"chats.csv": sheet}))) == [said]


def test_a_broken_line_spoils_only_itself(read):
    one, two = json.dumps(chat("one")), json.dumps(chat("two"))
    result = read("\n".join([one, one[:-6], two, two[:-6]]))
    assert (texts(result), result[2]) == (["one", "two"], {"malformed": 1, "cut_off": 1})


@pytest.mark.parametrize("seed", range(5))
def test_ids_hold_in_a_longer_export_however_it_is_laid_out_or_cut_into_pieces(read, monkeypatch, seed):
    chance = random.Random(seed)
    talks = [[f"a{''.join(chance.choices('é花😀{]', k=9))}" for _ in range(4)] for _ in range(5)]
    earlier = read("\n".join(json.dumps(chat(*said[:3])) for said in talks[:3]))[1]
    monkeypatch.setattr(sources, "PIECE", chance.randint(30, 90))
    later = read(json.dumps([chat(*said) for said in talks], indent=chance.choice([None, 2]), ensure_ascii=seed % 2))
    assert texts(later) == [text for said in talks for text in said]
    assert len(earlier) == 9
    assert set(earlier) < set(later[1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ({"a": 1}, "known format"),
        (b"PK\x03\x04cut", "damaged"),
        ("role,content,date\nuser,Hi,01/02/2024\n", "Row 2: a date"),
        (chat("x" * 300_000), "100,000 characters"),
    ],
    ids=range(5),
)
def test_a_refusal_names_its_cause(read, monkeypatch, content, cause):
    monkeypatch.setattr(json_items, "LONGEST_ITEM", 100_000)
    with pytest.raises(UnreadableFile, match=cause):
        read(content)


def test_a_zip_bomb_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "ALWAYS_UNPACKED", 1000)
    with pytest.raises(UnreadableFile, match="200 times"):
        read(zipped(tmp_path, {"conversations.json": " " * 10**6}))
