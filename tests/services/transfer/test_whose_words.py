"""The readers give nobody another's words, and never take an unknown speaker for the user."""

import csv
import io
import json
import random
from dataclasses import dataclass, field

import pytest

from services.formats import csv_files
from services.formats.detection import open_file
from services.formats.records import ImportAnswers, ImportedMemory, SkippedRecords


@dataclass
class Result:
    said: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    unnamed_at: list = field(default_factory=list)


@pytest.fixture
def read(tmp_path):
    def read(content, **answers):
        (path := tmp_path / "file").write_text(content if isinstance(content, str) else json.dumps(content))
        result = Result()
        with open_file(path, answers=ImportAnswers(**answers)) as file:
            for record in file:
                if isinstance(record, SkippedRecords):
                    result.skipped.append((record.where, record.reason))
                elif isinstance(record, ImportedMemory):
                    result.said.append((record.user_id, record.agent_id, record.text))
                else:
                    result.said += [(record.user_id, turn.role, turn.text) for turn in record.turns]
        result.asked, result.unnamed_at = [one.label for one in file.questions.speakers.values()], file.unnamed_at
        return result

    return read


def lines(*messages):
    return "\n".join(map(json.dumps, messages))


@pytest.mark.parametrize("last", ["I sing", '"I sing, badly"'])
def test_an_open_quote_spoils_only_its_own_row(read, last):
    result = read(f'user_id,role,content\nann,user,"I row\nand, then, I swim\nben,user,I knit\ncal,user,{last}\n')
    assert result.said == [("ben", "user", "I knit"), ("cal", "user", last.strip('"'))]
    assert result.skipped == [("row 2", "open_quote"), ("row 3", "open_quote")]


@pytest.mark.parametrize(
    "sheet",
    [
        'user_id,role,content\nann,user,"I row\nben,user,My screen is 27"\n',
        'user_id,role,content\nann,user,"I row\nben, user, My screen is 27"\n',
        'user_id,role,content\nann,user,"I row\nben,member,My screen is 27"\n',
        'user_id,content\nann,"I row\nBen Ng,My screen is 27"\n',
        'user_id,content\nann,"I row\n,My screen is 27"\n',
        'content,user_id\n"I row,ann\nMy screen is 27",ben\n',
        'user_id;content;date\nann;"I row;2024-01-02\nben;My screen is 27";2024-01-03\n',
        'user_id,question,answer\nann,"Why?,Because\nben,Is it 27",Yes\n',
        'user_id,memory\nann,"Rows\nben,Has a screen of 27"\n',
        'role,content\nuser,"I row\nassistant,Your oar is 27"\n',
        '用户id,角色,内容\n小王,用户,"我爱划船\n小李,用户,我的屏幕是27"\n',
    ],
    ids=range(11),
)
def test_rows_between_an_open_quote_and_a_stray_one_are_nobodys(read, sheet):
    result = read(sheet)
    assert (result.said, result.skipped) == ([], [("row 2", "open_quote"), ("row 3", "open_quote")])


def test_an_open_quote_in_a_long_file_does_not_lose_the_rest(read, monkeypatch):
    monkeypatch.setattr(csv_files, "LONGEST_ROW", 100)
    assert len(read('user_id,content\nann,"I row\n' + "ben,I knit\n" * 50).said) == 50


PROSE = [
    "Dear Sam,",
    "Well, you, of all people, know",
    "",
    'She said "no", twice',
    "It cost 1,200 pounds",
    "On 2024-01-02, at 10:30, we left",
    "好的，谢谢，再见",
    "- eggs, milk, tea",
    "print(a,b)",
    "one; two; three",
]


@pytest.mark.parametrize("seed", range(60))
def test_cells_of_several_lines_are_read_whole(read, seed):
    chance = random.Random(seed)
    columns = ["user_id", "content", *chance.sample(["role", "timestamp", "conversation_id"], chance.randint(0, 3))]
    chance.shuffle(columns)
    said = [(f"user{n}", "user", "\n".join(["Hi", *chance.choices(PROSE, k=4), "Bye"])) for n in range(5)]
    writer = csv.DictWriter(sheet := io.StringIO(), columns, extrasaction="ignore", delimiter=chance.choice(",;\t"))
    writer.writeheader()
    shared = {"timestamp": "2024-03-01 10:00", "conversation_id": "c1"}
    writer.writerows({"user_id": user, "role": role, "content": text, **shared} for user, role, text in said)
    assert read(sheet.getvalue()) == Result(said)


def sloppy_sheet(seed):
    """A CSV file with stray quotes and blank users, in which each text names its author."""
    chance = random.Random(seed)
    columns = ["user_id", "content", *chance.sample(["role", "timestamp"], chance.randint(0, 2))]
    chance.shuffle(columns)
    sheet = [",".join(columns)]
    for user in chance.choices(["ann", "ben", "cal"], k=8):
        text = chance.choice(["{}", "{}", '"{}', '{}"', '"{}, too"', '"{}\nstill {}"']).replace("{}", f"by {user}")
        cells = {"user_id": chance.choice([user] * 4 + [""]), "role": "user", "timestamp": "2024-03-01"}
        sheet.append(",".join(cells.get(column, text) for column in columns))
    return "\n".join(sheet)


def test_stray_quotes_and_blank_users_move_no_words(read):
    attributed = [(user, text) for seed in range(100) for user, _, text in read(sloppy_sheet(seed)).said if user]
    assert len(attributed) > 100
    for user, text in attributed:
        assert not any(f"by {other}" in text for other in {"ann", "ben", "cal"} - {user})


@pytest.mark.parametrize("blank", ["", " ", "NULL", "nan", "#N/A", "-"])
def test_a_row_without_a_user_and_the_reply_to_it_are_nobodys(read, blank):
    sheet = f"user_id,role,content\nann,user,A\n{blank},assistant,B\n{blank},user,C\n{blank},assistant,D\n"
    result = read(sheet)
    assert [user for user, *_ in result.said] == ["ann", "ann", "", ""]
    assert result.unnamed_at == ["row 4", "row 5"]
    assert {user for user, *_ in read(sheet, blank_users="above").said} == {"ann"}


def test_a_reply_without_a_user_goes_by_its_conversation_and_else_only_to_the_one_who_waits(read):
    turns = ["1,ann,user,A", "2,ben,user,B", "1,,assistant,For Ann", "2,,assistant,For Ben"]
    owners = {text: user for user, _, text in read("\n".join(["session_id,user_id,role,content", *turns])).said}
    assert (owners["For Ann"], owners["For Ben"]) == ("ann", "ben")
    owners = {text: user for user, _, text in read("\n".join(["n,user_id,role,content", *turns])).said}
    assert (owners["For Ann"], owners["For Ben"]) == ("", "")


def test_the_reply_to_a_refused_row_is_not_given_to_an_earlier_user(read):
    result = read("user_id,role,content\nann,user,A\n4.2E+17,user,B\n,assistant,For the second\n")
    assert result.said == [("ann", "user", "A"), ("", "assistant", "For the second")]


def test_a_memory_whose_user_is_blank_does_not_become_its_agents_knowledge(read):
    assert read("user_id,agent_id,memory\nann,shop,Rows\n,shop,Knits\n").said[1] == ("", "", "Knits")


@pytest.mark.parametrize("shape", [lines, lambda *messages: list(messages), lambda *messages: {"messages": messages}])
def test_a_message_of_json_without_a_user_is_nobodys(read, shape):
    messages = [
        {"role": "system", "content": "S"},
        {"user_id": "ann", "role": "user", "content": "A"},
        {"role": "assistant", "tool_calls": [{"name": "f"}]},
        {"role": "tool", "content": "T"},
        {"role": "assistant", "content": "B"},
        {"user_id": None, "role": "user", "content": "C"},
        {"user": {"id": 7.0}, "role": "user", "content": "D"},
    ]
    owners = {text: user for user, _, text in read(shape(*messages)).said}
    assert owners == {"S": "", "A": "ann", "": "ann", "T": "ann", "B": "ann", "C": "", "D": "7"}


def test_a_conversations_user_does_not_get_what_another_says_in_it(read):
    messages = [{"role": "user", "content": "A"}, {"role": "user", "content": "B", "user_id": "ben"}]
    assert read({"user_id": "ann", "messages": messages}).said == [("ann", "user", "A"), ("ben", "user", "B")]


@pytest.mark.parametrize(
    ("heading", "person", "bot"),
    [
        ("Message Type", "Human", "AI"),
        ("is_bot", "FALSE", "TRUE"),
        ("bot", "0", "1"),
        ("fromUser", "yes", "no"),
        ("direction", "inbound", "outbound"),
        ("role", "End User", "AI Assistant"),
        ("role", "visitor", "operator"),
        ("sender", "ann", "GPT-4o"),
        ("origin", "customer", "bot"),
        ("是否机器人", "否", "是"),
        ("消息方向", "上行", "下行"),
        ("类型", "访客", "人工客服"),
    ],
)
def test_who_speaks_is_read_under_many_headings(read, heading, person, bot):
    result = read(f"user_id,{heading},message\nann,{person},I row\nann,{bot},I sing\n")
    assert result == Result([("ann", "user", "I row"), ("ann", "assistant", "I sing")])


@pytest.mark.parametrize(
    ("heading", "person", "bot", "labels"),
    [
        ("role", "member", "concierge", ["member", "concierge"]),
        ("sender", "Ann Lee", "Aria", ["Ann Lee", "Aria"]),
        ("type", "1", "2", ["type: 1", "type: 2"]),
        ("direction", "sent", "received", ["sent", "received"]),
        ("is_from_me", "1", "0", ["is_from_me: 1", "is_from_me: 0"]),
        ("origin", "web", "bot", ["origin: web", "origin: bot"]),
        ("发送者", "小王", "小蜜", ["小王", "小蜜"]),
    ],
)
def test_an_unknown_speaker_is_asked_about(read, heading, person, bot, labels):
    sheet = f"user_id,{heading},content\nann,{person},I row\nann,{bot},I sing\n"
    assert read(sheet) == Result([], [("row 2", "unknown_role"), ("row 3", "unknown_role")], labels)
    answered = read(sheet, roles={labels[1].upper(): "assistant", "*": "user"})
    assert answered == Result([("ann", "user", "I row"), ("ann", "assistant", "I sing")])


def test_a_column_that_says_nothing_of_the_speaker_is_not_asked_about(read):
    sheet = "user_id,type,channel,content\nann,text,web,I row\nann,image,app,My boat\n"
    assert read(sheet) == Result([("ann", "user", "I row"), ("ann", "user", "My boat")])


def test_a_bot_that_first_speaks_after_the_sampled_rows_is_noticed(read, monkeypatch):
    monkeypatch.setattr(csv_files, "ROWS_SAMPLED", 1)
    assert read("user_id,via,content\nann,web,I row\nann,bot,I sing\n").asked == ["via: bot"]


def test_an_unknown_sender_in_json_is_asked_about(read):
    messages = [
        {"from": "human", "value": "A"},
        {"from": "Aria", "value": "B"},
        {"author": {"name": "Max", "is_bot": True}, "value": "C"},
        {"role": "user", "is_bot": True, "value": "D"},
    ]
    result = read([{"conversations": messages}])
    assert [(role, text) for _, role, text in result.said] == [("user", "A"), ("assistant", "C"), ("assistant", "D")]
    assert result.asked == ["Aria"]


@pytest.mark.parametrize("written", ["9.87654E+17", "9,87654E+17", "1e+20", "987654000000000000", f"{2**60}.0"])
def test_a_rounded_id_is_refused_by_row(read, written):
    result = read(f"user_id;content\n{written};A\n{2**60};B\n12e4;C\n17.0;D\n")
    assert [user for user, *_ in result.said] == [str(2**60), "12e4", "17"]
    assert result.skipped == [("row 2", "rounded_id")]


@pytest.mark.parametrize(
    "item",
    [{"memory": "A"}, {"role": "user", "content": "A"}, {"messages": [{"role": "user", "content": "A"}]}],
    ids=["memory", "message", "conversation"],
)
def test_an_id_that_is_a_large_float_in_json_is_refused(read, item):
    result = read([item | {"user_id": float(2**60)}, item | {"user_id": 2**60}])
    assert ([user for user, *_ in result.said], result.skipped) == ([str(2**60)], [("item 1", "rounded_id")])


def test_a_type_that_tells_the_speakers_apart_is_asked_about_where_it_does_not(read):
    assert read("user_id,type,content\nann,human,A\nann,ai,B\nann,image,C\n").asked == ["image"]


@pytest.mark.parametrize(
    ("user_ids", "kept"),
    [
        (["441302198807152000", "ann"], ["ann"]),
        (["6217003810042310", "6217003810099120", "6217003810075530", "62170038"], ["62170038"]),
        (["441302198807152000", "441302199001013417"], None),
        (["6217003810042310"], None),
    ],
    ids=["three digits zeroed", "every last digit zeroed", "beside an intact one", "one zero by chance"],
)
def test_long_ids_are_refused_if_a_spreadsheet_has_zeroed_them_all(read, user_ids, kept):
    result = read("user_id,content\n" + "".join(f"{user_id},I row\n" for user_id in user_ids))
    assert [user for user, *_ in result.said] == (kept or user_ids)
    assert [reason for _, reason in result.skipped] == ["rounded_id"] * (len(user_ids) - len(result.said))


@pytest.mark.parametrize(
    ("heading", "users", "bots"),
    [
        ("leg", "inbound", "outbound"),
        ("event", "sms.received", "sms.sent"),
        ("class", "question", "answer"),
        ("channel", "app", "canned reply"),
        ("Operator name", "", "Mia"),
        ("author_kind", "lead", "teammate"),
    ],
)
def test_a_column_that_seems_to_mark_replies_is_asked_about(read, heading, users, bots):
    sheet = f"user_id,{heading},content\nann,{users},I row\nann,{bots},I am here to help\n"
    unanswered = read(sheet)
    assert unanswered.said == []
    roles = dict(zip(unanswered.asked, ["user", "assistant"], strict=True))
    assert read(sheet, roles=roles).said == [("ann", "user", "I row"), ("ann", "assistant", "I am here to help")]


def test_a_column_about_something_else_raises_no_question(read):
    result = read("user_id,status,agent_name,content\nann,sent,Mia,I row\nann,failed,Max,I knit\n")
    assert result.said == [("ann", "user", "I row"), ("ann", "user", "I knit")]


@pytest.mark.parametrize("heading", ["Visitor ID", "member_id", "account_id", "E-mail"])
def test_users_are_kept_apart_under_their_other_headings(read, heading):
    assert [user for user, *_ in read(f"{heading},role,content\nann,user,I row\nben,user,I knit\n").said] == [
        "ann",
        "ben",
    ]
