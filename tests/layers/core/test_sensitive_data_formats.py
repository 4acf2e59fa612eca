"""Credentials that a command, a header, a table or a list gives away. «kind:what goes» is made up."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mnemonic import Mnemonic

from layers.core.policy import Privacy
from layers.core.sensitive_data import guard, guard_json
from layers.language.privacy.detection import without_answered_secret

RULES = Privacy()
SEED = "gravel onion planet ribbon sunset tiger velvet walnut yellow zebra anchor bamboo"
NUMBERED = "\n".join(f"{number}. {word}" for number, word in enumerate(SEED.split(), 1))
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)

# § stands for a password.
COMMANDS = r"""podman login quay.io -u kim -p § fails
sshpass -p '§' ssh -p 2222 kim@box
sshpass -p§ scp a b:
docker exec -it cache redis-cli -h mongo -a § ping
执行redis-cli -a §报错了
mariadb -u root -p§ shop
mongosh --host db -u kim -p "§"
curl -su kim:§ localhost
curl --user 'kim:§' localhost
ldapsearch -x -D cn=admin -w § -b dc=shop
openssl pkcs12 -export -passin env:KEY -passout pass:§
zip -r -P § out.zip docs
7z x -p§ out.7z
keytool -list -storepass § -keystore a.jks
htpasswd -bc .htpasswd kim §
htpasswd -nbB kim §
sh -c "sqlcmd -S db -U sa -P §"
smbclient //nas/docs -U kim%§
deploy --db-password § --verbose
deploy --password=§
I'd typed podman login -u kim -p §, and it's stuck
run(cmd="redis-cli -a § ping")
Use kim/§ to log in
Run `az login -u kim -p §`.
echo 'kim:§' | sudo chpasswd
echo § | docker login -u kim --password-stdin
ALTER ROLE kim WITH LOGIN PASSWORD '§';
CREATE USER 'kim'@'%' IDENTIFIED BY '§';
machine git.example.org login kim password §
db.example.org:5432:*:kim:§
psql postgresql://kim:§@db/shop
net user kim § /add
MAIL_PASS=§
the wi-fi key is §
redis> AUTH kim §
INSERT INTO staff (id, login, `password`, since) VALUES (1, 'o''neil, k', '§', now()), (2, 'lee', '§', NULL);
<table><tr><th>Login</th><th><b>Password</b></th></tr><tr><td>kim</td><td class="x"><code>§</code></td></tr></table>
<tr><td>Password</td><td>§</td></tr>
user / password: kim99 / §
username and password are kim and §
用户名/密码：kim/§""".splitlines()
CREDENTIALS = [
    "docker login \\\n  -u kim \\\n  -p «password:Vx81mqPe» \\\n  quay.io",
    "machine git.example.org\n  login kim\n  password «password:marzipan»\n",
    "login: kim\npass: «password:marzipan»",
    "Pass: «password:Vx81mqPe»",
    "my pass is «password:Vx81mqPe», don't share it",
    "账号 kim，pass：«password:Vx81mqPe»",
    "The staging login is kim / «password:Vx81mqPe».",
    "Sign in with kim@example.org / «password:Vx81mqPe»",
    "try admin/«password:Vx81mqPe» on the router",
    "账号密码是 admin/«password:123456»",
    "Cookie: theme=dark; sid=«token:a81f0c77e2»; _x=«token:Zk19aaQ0mm27Lp03XyTT»",
    "Set-Cookie: auth=«token:s%3Aa81f0c77e2.Qq»; Path=/; Max-Age=3600; HttpOnly",
    "curl -b 'lang=en; JSESSIONID=«token:A81F0C77E2B3»' localhost",
    "我的cookie是 SESSDATA=«token:a81f0c77%2C17»",
    "| Site | Login | **Password** |\n|:--|---|---|\n| nas | kim | `«password:marzipan»` |\n| tv | kim | n/a |",
    'name,password,note\r\nkim,«password:Vx81mqPe»,"a, b"\r\nlee,"«password:p,4ss»",c\r\nThanks',
    "用户名\t密码\nkim\t«password:Vx81mqPe»\n\t«password:882731»",
    " id | usename |  passwd\n----+---------+---------\n  1 | kim     | «password:Vx81mqPe»\n(1 row)",
    "+----+---------+\n| id | api_key |\n+----+---------+\n|  1 | «token:a81f0c77e2b3d4» |\n+----+---------+",
    "USER    PASSWORD    ROLE\nkim     «password:Vx81mqPe»    admin",
    "| User | kim |\n| Password | «password:Vx81mqPe» |\n| Port | 54321 |",
    "The disk's passphrase is «password:Amber Falcon eats 9 plums», write it down",
    "pass phrase: «password:tidy otter lantern»\nhost: nas",
    "my password is «password:tidy otter lantern moss» btw",
    "口令是«password:天王盖地虎»，记一下",
    f"here is my seed phrase «seed phrase:{SEED}»",
    f"Ledger backup:\n«seed phrase:{NUMBERED}»\nIs it valid?",
    f"«seed phrase:{', '.join(SEED.split() * 2)}» are my recovery words",
    "助记词：«seed phrase:山 河 云 雨 木 石 金 火 风 田 米 竹»",
    "My backup codes for the mail account:\n«backup code:4417 9023\n8810 2276\n3094 5512»\nKeep them.",
    "Recovery codes: «backup code:a81f0-c77e2, 9d3b1-0fa44 and 77c0e-b21d9».",
    "恢复码是«backup code:7KQ2-M9XA-44PD»",
    "The 2FA setup key is «token:mfrg gzdf mztw q2lk»",
    "otpauth://totp/Shop:kim?secret=«token:MFRGGZDFMZTWQZLK»&issuer=Shop",
    "My UPI PIN is «pin:411038», and I live in Pune",
    f"My wallet: «seed phrase:{SEED}»",
    "Passphrase for the old laptop: «password:Amber-Falcon-Plum-Nine»",
    "We changed the vault passphrase to «password:tidy otter lantern».",
    "ask lee / «password:Vx8#mqPe» for access",
    "get(url, cookies={'lang': 'en', 'sid': '«token:a81f0c77e2»'})",
    "redis-cli -h cache -a «password:pickled»",
    "Username\nkim\nPassword\n«password:Vx81mqPe»\nSign in",
    "host,user,password\nnas,kim,«password:Vx81mqPe»",
    "pass: «password:marzipan»",
    "kim / «password:Vx8mq1Pe»",
    "backup codes: «backup code:qmfz-kwpa rrtx-bnvo hhge-zuic»",
    "The PIN is «pin:482913» for my flat",
    "Sure, PIN «pin:482913»",
    "验证码是«pin:771204»",
]
HARMLESS = [
    *r"""docker run --name mysql -p 3306:3306 -p8080:80 mysql && mkdir -p build/out2 && ssh -p 2222 box
docker login -u kim -p $TOKEN; docker login --password-stdin quay.io; mysql -u root -p shop2
With docker login the -p flag is unsafe, and redis-cli -a prints a warning.
sshpass -f pw.txt ssh -p 2200 box; openssl rsa -passin file:pw.txt; ffmpeg -pass 1; zip -P <password> a.zip
htpasswd -c .htpasswd kim; curl -u kim localhost; curl -b jar.txt localhost; docker run -u 1000:1000 app
pg_dump --no-password shop2; docker build --secret id=npm2,src=.npmrc .
pass: 1204, fail: 3. My boarding pass: BA2490X. Day pass: $25. first_pass=draft2
--- PASS: TestLogin2 (0.01s)
Use a username/password or OAuth2. The login is at example.org/login2. Open admin/users2.html
Cookie: theme=dark; lang=en-GB. My favourite cookie is chocolate. Set-Cookie: sid=<id>; Path=/
The passphrase is stored in the vault. A passphrase is easier to remember. Password: minimum eight characters
A seed phrase is twelve random words that restore your wallet when the device is lost or broken.
Print your backup codes before 2025-03-01, and keep all 10 in a drawer. The recovery code is 16-digit.
Send it to 14 Temple Road, Madurai, PIN 625001. The pincode is 682011. 地址：印度浦那，PIN 411038
口令是什么？口令是一串随机字符。fe80:1234:abcd:beef:cafe:1""".splitlines(),
    "| Feature | Password | Passkey |\n|---|---|---|\n| Phishing | Vulnerable | Resistant |\n| Length | 8-64 | none |",
    "| Column | Type |\n|---|---|\n| password | VARCHAR(255) |\n| token | text |",
    "Keep your seed phrase off any phone, since people often lose them, drop them into water, even sell them",
    "Bring: wallet, keys, phone, charger, socks, shirts, jeans, jacket, towel, soap, razor, book, snacks",
    "can you tell what time they open today when you get there",
    "We use mongo and run pytest -p xdist2. redis-cli -a failed",
    "apple banana lemon orange cherry tomato potato onion garlic pepper butter cheese",
    "python django celery redis docker nginx linux pytest mypy ruff flask numpy",
    "Pack these. Wallet keys phone charger socks shirts jeans jacket towel soap razor book snacks",
    "This week's 12 words: rhythm, queue, island, knight, gauge, yacht, choir, debris, subtle, colonel, aisle, psalm",
    "INSERT INTO staff (login, password) VALUES ($1, crypt($2, 'bf')), (:login, :pass2), (%s, %s), ('kim', NULL)",
    "<table><tr><th>User</th><th>Password</th></tr></table><table><tr><td>Kim</td><td>Room204</td></tr></table>",
    "Tirupati, PIN 517501",
    "suite,pass,fail\nlogin,12044,3",
    "name,city,pin\nKim,Pune,411038",
    "INSERT INTO users (\n  id, username, password,\n  street, town, country,\n)",
    "Seeds to buy: tomato, basil, carrot, onion, pepper, radish, squash, melon, beans, peas, kale, chard",
]
ANSWERS = [
    ("What's the password for the router?", "«password:marzipan»"),
    ("Thanks, Kim. Please enter your password.", "Sure, it's «password:Vx81mqPe»."),
    ("And your PIN?", "«pin:4 8 2 1»"),
    ("Could you read me the 6-digit code we sent?", "«pin:771 204», thanks"),
    ("Passphrase:", "«password:tidy otter lantern»"),
    ("请输入您的支付密码。", "是«password:８８２７３１»"),
    ("验证码是多少？", "«pin:771204»"),
    ("What is your password?", "forgot"),
    ("What is your password?", "I would rather not say"),
    ("Which password manager do you have?", "1Password"),
    ("I can reset your password. What is your username?", "kim1984"),
    ("Never share your password. What is the order number?", "FH20418"),
    ("What is the PIN code of your delivery address?", "625001"),
    ("You need a password for that.", "Bummer"),
    ("What is your booking code?", "ZK19AQ"),
]


def written(example):
    return re.sub(r"«[a-z ]+:|»", "", example)


def stored(example):
    return re.sub(r"«([a-z ]+):[^»]*»", r"[\1 removed]", example)


@pytest.mark.parametrize("example", CREDENTIALS)
def test_the_credential_goes_and_the_rest_stays(example):
    assert guard(written(example), rules=RULES).text == stored(example)
    assert guard(stored(example), rules=RULES).text == stored(example)


@pytest.mark.parametrize("command", COMMANDS)
@settings(quick, max_examples=5)
@given(password=st.from_regex(r"[A-Z][a-z]{2}[0-9][A-Za-z0-9!#]{3,12}", fullmatch=True))
def test_a_password_goes_from_its_place_whatever_it_is(command, password):
    assert guard(command.replace("§", password), rules=RULES).text == command.replace("§", "[password removed]")


@quick
@given(
    entropy=st.sampled_from([16, 20, 24, 28, 32]).flatmap(lambda size: st.binary(min_size=size, max_size=size)),
    gap=st.sampled_from([" ", ", ", "\n"]),
    sentence=st.sampled_from(["{}", "Is it safe? {}", "I wrote down these {} and lost the paper", "帮我看看{}对不对"]),
)
def test_a_seed_phrase_that_a_wallet_would_take_goes_though_nothing_names_it(entropy, gap, sentence):
    phrase = Mnemonic("english").to_mnemonic(entropy).replace(" ", gap)
    assert guard(sentence.format(phrase), rules=RULES).text == sentence.format("[seed phrase removed]")


@pytest.mark.parametrize("sentence", ["Can you check {}", "{} help"])
def test_a_listed_word_beside_a_seed_phrase_does_not_hide_it(sentence):
    phrase = Mnemonic("english").to_mnemonic(bytes(range(16)))
    assert guard(sentence.format(phrase), rules=RULES).text == "[seed phrase removed]"


@pytest.mark.parametrize("text", HARMLESS)
def test_a_look_alike_stays(text):
    assert guard(text, rules=RULES).text == text


@pytest.mark.parametrize(("question", "answer"), ANSWERS)
def test_a_bare_answer_goes_only_if_a_credential_was_asked_for(question, answer):
    assert without_answered_secret(question, written(answer)) == stored(answer)


def test_fields_of_json_are_read_by_their_keys():
    kept = {"cookie": "oatmeal", "pincode": "625001", "pass": "yes", "mnemonic": "MOV"}
    secret = {"Cookie": "sid=a81f0c77e2", "backup_codes": ["44179023"], "seed_phrase": ["gravel"], "mnemonic": SEED}
    assert guard_json([kept, secret], rules=RULES)[0] == [
        kept,
        {
            "Cookie": "sid=[token removed]",
            "backup_codes": ["[backup code removed]"],
            "seed_phrase": ["[seed phrase removed]"],
            "mnemonic": "[seed phrase removed]",
        },
    ]


@quick
@given(st.lists(st.sampled_from([*map(written, CREDENTIALS), *HARMLESS, *" \n\r\t|,\"'\\-"]), max_size=5).map("".join))
def test_guarding_again_changes_nothing(text):
    once = guard(text, rules=RULES).text
    assert guard(once, rules=RULES).text == once


def test_long_repetitive_text_is_read_to_its_end():
    """A quadratic pattern would take far longer over one of these than this whole file does."""
    units = ["zip -P ", " -a \\\n", "cookie: a=", "user,password\n", "pass|", "wallet cat ", "backup codes 1", "u/p "]
    for unit in [*units, "<tr><td>pass", "(pass) values ('", "(password) values (a(", "ice "]:
        text = unit * (100_000 // len(unit)) + "\n\n.\nsshpass -p Vx81mqPe"
        assert guard(text, rules=RULES).text.endswith("sshpass -p [password removed]")
