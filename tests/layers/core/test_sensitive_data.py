import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layers.core.errors import InvalidInput
from layers.core.policy import Privacy
from layers.core.sensitive_data import guard, guard_json

DEFAULTS = Privacy()
EVERYTHING = Privacy(phone="medium", email="medium", health="high")
NOISE = "q7Xk2Lm9Zp4Rt8Vw1Ys5Bn3Cd6Fg0HjA" * 4
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)

TOKENS = [
    *(prefix + NOISE[:60] for prefix in ("ghp_", "github_pat_", "sk-", "sk-proj-", "sk-ant-api03-", "AIza", "hf_")),
    *(prefix + NOISE[:40] for prefix in ("sk_live_", "glpat-", "xoxb-1234567890-123456-")),
    "AKIA" + NOISE[:16].upper(),
    "mh_" + "0a1b2c3d" * 8,
    f"eyJ{NOISE[:20]}.eyJ{NOISE[:30]}.{NOISE[:43]}",
]
# «kind:what goes»
CREDENTIALS = [
    f'curl -H "Authorization: Bearer «token:{NOISE[:30]}»" -u bob:«password:letmein» localhost',
    f"aws_secret_access_key = «token:{NOISE[:20]}/{NOISE[:19]}»",
    f"Use «token:AKIA{NOISE[:16].upper()}» and «token:{NOISE[:20]}/{NOISE[:19]}».",
    f"/back?access_token=«token:{NOISE[:30]}»&state=1",
    "postgres://app:«password:p@ss!w0rd»@db.example.com:5432/app",
    "mysql -u root -p«password:S3cretPw» shop",
    "The wifi password at the cabin is «password:PineTree42».",
    "my mail password is «password:sunshine», sadly",
    "I changed my password to «password:Tr0ub4dor&3» yesterday",
    'The password for staging is "«password:blue moon rising»".',
    "My passphrase is «password:correct horse battery staple».",
    "Use «password:Winter2024!» as the password.",
    "User Id=sa;Password=«password:Str0ng!Pass»;Encrypt=true",
    "{'user': 'a', 'dbPassword': '«password:opensesame»'}",
    "İİ My PIN is «pin:4821», CVV «pin:737».",
    "我的密码是«password:abc12345»，别告诉别人",
    "支付密码：«password:１２３４５６»",
    "For my order use card «card:4012-8888-8888-1881» or «card:3782 822463 10005».",
    "«card:4111 1111 1111 1111» «pin:123»",
    "用«card:５５５５５５５５５５５５４４４４»付款",
    "我的银行卡号是«card:6222021234567890123»",
    f"Here: «private key:{BEGIN}\n{NOISE[:64]}\nAB==\n{END}» Is it valid?",
    f"key=«private key:{BEGIN}\\n{NOISE[:64]}\\nAB==\\n{END}»\\n",
    f"«private key:{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{NOISE[:64]}\n{NOISE[:30]}»\nThe rest was cut off.",
]
HARMLESS = f"""I forgot my password, and the password is too short.
My password is expired. Your password is case-sensitive. The password is 12 characters long.
Password: must contain a digit. The password manager is Bitwarden. I changed my password 3 times.
The secret is patience. max_tokens=4096. Connect pin 13. He was the bearer of bad news.
password = os.environ["DB_PASSWORD"]; connect(password=password); API_KEY=your-api-key-here; Bearer <token>
Order 4111111111111111 shipped at 1700000000000, or 20240315123045, or 2024-03-15 14:30.
550e8400-e29b-41d4-a716-446655440000 9fceb02d0ae598e95dc970b74767f19372d61af8 0.4111111111111111
ISBN 978-0-306-40615-7, 9780306406157 and 4111111111111112. My credit card ends in 4242.
git@github.com:me/x.git react@18.2.0 192.168.100.200 sk-learn-compatible-estimators-abound
The file starts with {BEGIN} and goes on. It was after the Great Depression.
我忘记密码了。密码是什么？密码是6位数字。密码错误3次后锁定。订单号13812345678""".splitlines()
IDENTIFIERS = [
    ("phone", "我的手机是13812345678。", "我的手机是138****5678。"),
    ("phone", "Try (415) 555-2671 or +44 20 7946 0958", "Try (***) ***-2671 or +44 2* **** 0958"),
    ("phone", "ring me on 07911 123456", "ring me on 079** **3456"),
    ("email", "邮箱是ann.lee@example.com哦", "邮箱是a***@example.com哦"),
    ("national_id", "我是11010519491231002X", "我是**************002X"),
    ("national_id", "536-90-4399, passport no. X1234567", "***-**-4399, passport no. ******67"),
    ("national_id", "DE89 3704 0044 0532 0130 00", "**** **** **** **** **30 00"),
]


def as_written(example):
    return re.sub(r"«[a-z ]+:|»", "", example)


def test_a_provider_s_token_goes_whole_wherever_it_stands():
    for token in TOKENS:
        for frame in ("{}", "use {}.", "用{}下载", "first\\n{} next", "({})"):
            assert guard(frame.format(token), rules=DEFAULTS).text == frame.format("[token removed]")


def test_a_credential_gives_way_to_a_mark_at_every_level_and_the_rest_stays():
    for example in CREDENTIALS:
        expected = re.sub(r"«([a-z ]+):[^»]*»", r"[\1 removed]", example)
        for level in ("normal", "medium", "high"):
            guarded = guard(as_written(example), rules=DEFAULTS, asked=level)
            assert (guarded.text, guarded.sensitivity) == (expected, level)


def test_talk_of_passwords_and_other_numbers_stays():
    for text in HARMLESS:
        guarded = guard(text, rules=EVERYTHING)
        assert (guarded.text, guarded.sensitivity, guarded.kinds) == (text, "normal", set())


def test_an_identifier_is_masked_at_medium_and_whole_at_the_other_levels():
    lax = Privacy(national_id="normal")
    for kind, text, masked in IDENTIFIERS:
        for level, expected in (("normal", text), ("medium", masked), ("high", text)):
            for guarded in (
                guard(text, rules=lax.model_copy(update={kind: level})),
                guard(text, rules=lax.model_copy(update={"least": level})),
                guard(text, rules=lax, asked=level),
            ):
                assert (guarded.text, guarded.sensitivity) == (expected, level)


def test_the_highest_level_counts_and_each_kind_keeps_its_own_mask():
    guarded = guard("我有糖尿病，电话13812345678，SSN 536-90-4399", rules=Privacy(health="high"))
    assert (guarded.text, guarded.sensitivity) == ("我有糖尿病，电话13812345678，SSN ***-**-4399", "high")
    assert guarded.kinds == {"health", "national_id"}
    assert guard("I was diagnosed with asthma", rules=Privacy(health="medium")).text == "I was diagnosed with asthma"
    with pytest.raises(InvalidInput, match="normal, medium, high"):
        guard("Hello", rules=DEFAULTS, asked="secret")


def test_json_is_guarded_by_key_and_by_content_and_stays_json():
    kept = {"max_tokens": 50, "next_page_token": NOISE, "has_password": True, "password": {"type": "string"}}
    arguments = '{"password":"a \\"b", "password":"",  "card":4111111111111111, "n":1.50, "ssn":"536904399"}'
    value = {"kept": kept, "apiKey": ["abc"], "pin": 1234, "note": f"use\n{TOKENS[0]}", "arguments": arguments}
    assert guard_json(value, rules=DEFAULTS) == (
        {
            "kept": kept,
            "apiKey": ["[token removed]"],
            "pin": "[pin removed]",
            "note": "use\n[token removed]",
            "arguments": '{"password":"[password removed]", "password":"",  "card":"[card removed]", "n":1.50, '
            '"ssn":"*****4399"}',
        },
        "medium",
    )
    assert guard_json(None, rules=DEFAULTS, asked="high") == (None, "high")


pieces = st.sampled_from(
    [
        *TOKENS[:3],
        *map(as_written, CREDENTIALS),
        *(text for _, text, _ in IDENTIFIERS),
        *("password", "password is ", "pin=", "token: ", "密码是", "Bearer ", "://a:", "phone ", "[password removed]"),
        *" \n\"'\\@:-*.[]{}1a",
    ]
)
texts = st.lists(pieces | st.text(max_size=3), max_size=6).map("".join)


@quick
@given(texts, st.sampled_from([DEFAULTS, EVERYTHING]))
def test_guarding_again_changes_nothing(text, rules):
    once = guard(text, rules=rules).text
    assert guard(once, rules=rules).text == once


@quick
@given(st.dictionaries(st.sampled_from(["secret", "phone", "q"]), texts))
def test_a_tool_call_s_arguments_stay_valid(arguments):
    call, _ = guard_json({"arguments": json.dumps(arguments)}, rules=EVERYTHING)
    assert json.loads(call["arguments"]) == guard_json(arguments, rules=EVERYTHING)[0]


def test_long_repetitive_text_is_read_to_its_end():
    """A quadratic pattern would take far longer over one of these than this whole file does."""
    units = ["a", "1", "1 ", "a@", "a.", "pin=", "eyJ", "eyJaaaaaaaaa-", "sk-", "://a:", "bearer ", BEGIN, " ", "\\"]
    for unit in [*units, "[", '["', "password for a ", "mysql ", "DE89 "]:
        text = unit * (100_000 // len(unit)) + f"\n\n. And {TOKENS[0]}"
        assert guard(text, rules=EVERYTHING).text.endswith("And [token removed]")
