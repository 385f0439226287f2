import gc
import json
import types
import weakref
from urllib.parse import quote, quote_plus

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

from cave_magic.messages import Message, Request
from cave_magic.privacy import Redactor, looks_secret, outgoing

SECRET = "Vq7Lm2Xw9Rt4Kp8Zn3Hd"
BODY = "A1b2C3d4" * 5


def redactor(**namespace):
    made = Redactor(namespace)
    made.refresh()
    return made


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "PGPASSWORD",
        "db_pass",
        "apiKey",
        "OPENAI_API_KEY",
        "client_secret",
        "HF_TOKEN",
        "token",
        "aws_secret_access_key",
        "X-Api-Key",
        "Authorization",
        "api_key_2",
        "credentials",
    ],
)
def test_secret_names(name):
    assert looks_secret(name)


@pytest.mark.parametrize(
    "name",
    [
        "join_key",
        "key",
        "token_count",
        "tokens",
        "max_tokens",
        "author",
        "PWD",
        "OLDPWD",
        "secretary",
        "passenger",
        "has_password",
        "password_length",
        "tokenizer",
        "primary_key",
        "pass",
    ],
)
def test_ordinary_names(name):
    assert not looks_secret(name)


@pytest.mark.parametrize(
    "namespace",
    [
        {"api_key": SECRET},
        {"token": SECRET.encode()},
        {"weather_key": SECRET},
        {"config": {"services": [{"db": {"password": SECRET}}]}},
        {"api_keys": {"maps": SECRET}},
        {"auth": ("ann", SECRET)},
        {"headers": {"Authorization": f"Bearer {SECRET}"}},
        {"client": types.SimpleNamespace(inner=types.SimpleNamespace(_api_key=SECRET))},
        {"Config": type("Config", (), {"SECRET_KEY": SECRET})},
        {"url": f"postgresql://ann:{SECRET}@db/shop"},
        {"url": sqlalchemy.make_url(f"postgresql://ann:{SECRET}@db/shop")},
        {"users": pd.DataFrame({"password": [None, SECRET]})},
        {"users": pd.DataFrame({"password": [SECRET], "n": 1}).set_index("password")},
        {"users": pl.DataFrame({"token": [SECRET]})},
        {"users": {"all": pa.table({"api_key": [SECRET]})}},
        {"row": pd.Series({"user": "ann", "password": SECRET})},
        {"records": [{"password": "other"}] * 300 + [{"password": SECRET}]},
    ],
)
def test_a_secret_is_found_wherever_it_is_kept(namespace):
    assert redactor(**namespace).redact(f"KeyError: '{SECRET}'") == "KeyError: '[redacted]'"


def test_the_environment(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    monkeypatch.setenv("DATABASE_URL", "mysql://ann:p%40ss-w0rd@db/shop")
    monkeypatch.setenv("PWD", "/home/ann/project1")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "/home/ann/project1/key.json")
    text = f"{SECRET} p@ss-w0rd /home/ann/project1"
    assert redactor().redact(text) == "[redacted] [redacted] /home/ann/project1"


def test_a_deleted_secret_is_remembered_and_a_new_one_learnt():
    namespace = {}
    made = Redactor(namespace)
    assert made.redact(SECRET) == SECRET
    namespace["password"] = SECRET
    made.refresh()
    namespace.clear()
    made.refresh()
    assert made.redact(SECRET) == "[redacted]"


@pytest.mark.parametrize("spell", [repr, json.dumps, quote, quote_plus, lambda s: repr(s.encode())])
def test_other_spellings(spell):
    secret = "aä'b\"c\\d e/f\n9"
    assert redactor(password=secret).redact(spell(secret)).strip("b'\"") == "[redacted]"


def test_a_secret_cut_short():
    long = SECRET + BODY
    made = redactor(api_key=long)
    assert SECRET[:6] not in made.redact(repr(pd.DataFrame({"note": [long]})))
    cut = f"{long[:7]}\n[... 40 characters ...]\n{long[-7:]} end"
    assert made.redact(cut) == "[redacted]\n[... 40 characters ...]\n[redacted] end"


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_row_of_a_long_secret_column(make):
    frame = make({"password": [f"Pw{row:07}x" for row in range(80_000)]})
    namespace = {"users": frame}
    made = Redactor(namespace)
    made.refresh()
    assert made.redact("'Pw0000123x' Pw0070707x Pw0099999x") == "'[redacted]' [redacted] Pw0099999x"
    alive = weakref.ref(namespace.pop("users"))
    del frame
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("got {} back", start + BODY) for start in ("sk-ant-", "sk-", "ghp_", "hf_", "xoxb-")),
        ("id {}.", "AKIA" + "ABCD2345" * 2),
        ("{}", f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
        (
            "a\n{}\nb",
            f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\nab==\n-----END RSA PRIVATE KEY-----",
        ),
        ("'{}'", f"-----BEGIN PRIVATE KEY-----\\n{BODY}\\n{BODY}"),
        ("postgresql://ann:{}@db:5432/shop", "p@ss/word"),
        ("redis://:{}@cache", "abc"),
        ("Server=db;Uid=ann;PWD={};Encrypt=yes", "hunter"),
        ("host=db password={} dbname=shop", "hunter"),
        ('connect(user="ann", password="{}")', "two words"),
        ("os.environ['SHOP_API_KEY'] = '{}'", "abc"),
        ('os.getenv("DB_PASSWORD", "{}")', "hunter"),
        ('{{"client_secret": "{}"}}', "abc"),
        ("%env SHOP_TOKEN={}", SECRET),
        ("password: {}", "hunter2!"),
        ("https://maps.example/v1?q=x&key={}&z=1", SECRET),
        ("Authorization: Bearer {}", SECRET),
        ("token = '{}'", SECRET),
    ],
)
def test_secrets_known_by_their_shape(template, secret):
    assert redactor().redact(template.format(secret)) == template.format("[redacted]")


@pytest.mark.parametrize(
    "text",
    [
        'token = "the"; join_key = "customer_id"; author = "Ann Lee"',
        "client.ask(max_tokens=100); rows.sort(key=lambda row: row.token_count)",
        'df.sort_values(key="customer_lifetime_value_2024")',
        "550e8400-e29b-41d4-a716-446655440000 9e107d9d372bb6826bd81d3542a419d6",
        "{'customer_key': '9e107d9d372bb6826bd81d3542a419d6'}",
        "connect(password=password, token=os.environ['T'], api_key=settings.api_key)",
        'password = getpass("Password: ")',
        'df[["password", "email"]]; df.rename(columns=str.lower)',
        'f"postgresql://{user}:{password}@db/shop"',
        "http://localhost:8888/lab?owner=ann@example.org",
        "- 'password': str, secret\napi_key: str, secret\n- .token: int64",
        "def login(user: str, password: str) -> None:",
        "the bearer of bad news; risk-adjusted-return-on-capital; sk-learn",
        "PWD=/home/ann",
    ],
)
def test_ordinary_analysis_is_untouched(text):
    digest = "9e107d9d372bb6826bd81d3542a419d6"
    frame = pd.DataFrame({"join_key": [digest], "token": ["news"], "author": ["Ann Lee"]})
    made = redactor(df=frame, token="the", join_key="customer_id", key="customer_lifetime_value")
    assert made.redact(text) == text


def test_a_short_password_counts_only_as_a_word():
    assert redactor(password="admin").redact("admin administer") == "[redacted] administer"


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "://a:",
        "://a:@",
        "password=",
        'token="',
        "sk-",
        "eyJ",
        "Bearer ",
        " ",
        "A1\n",
        "a,password\n",
    ],
)
def test_hostile_text_finishes(unit):
    # Quadratic work on a text of this size would outlast the test's timeout.
    text = unit * (100_000 // len(unit))
    assert redactor(password="a" * 11 + "b").redact(text + " " + "a" * 11 + "b").endswith("ted]")


pieces = ["password", "=", ": ", '"', "'", "://a:", "@", " ", "...", "[redacted]", "dact", SECRET]


@given(st.lists(st.sampled_from([*pieces, SECRET[:8], "Bearer ", "\n", "x1"])).map("".join))
def test_redaction_is_complete_and_idempotent(text):
    once = redactor(password=SECRET, secret="dact").redact(text)
    assert SECRET not in once
    assert redactor(password=SECRET, secret="dact").redact(once) == once


def test_outgoing():
    made = redactor(password=SECRET)
    request = Request(SECRET, (Message("user", f"a {SECRET}"),), grammar=f'root ::= "{SECRET}"')
    assert outgoing(request, made) == Request("[redacted]", (Message("user", "a [redacted]"),))
    harmless = Request("s", (), grammar='root ::= "a"')
    assert outgoing(harmless, made) == harmless


def test_a_password_cannot_break_a_code_fence():
    text = redactor(password="python").redact("```python answer\nlogin('python')\n```")
    assert text == "```python answer\nlogin('[redacted]')\n```"


@pytest.mark.parametrize(
    "show",
    [
        repr,
        lambda frame: repr(frame.set_index("user")),
        lambda frame: repr(pl.from_pandas(frame)),
        lambda frame: frame.to_csv(),
        lambda frame: frame.to_json(orient="records"),
    ],
)
def test_a_printed_table_that_no_variable_holds(show):
    users = {"user": ["ann", "bob"], "password": ["dragon", "two words"], "token": ["cat", "dog"]}
    text = redactor().redact(show(pd.DataFrame(users)))
    assert [word for word in ("dragon", "two", "words") if word in text] == []
    assert all(word in text for word in ("ann", "bob", "cat", "dog", "password"))
    assert redactor().redact(text) == text


def test_printed_labels_and_types_are_untouched(capsys):
    frame = pd.DataFrame({"password": ["a"], "city": ["b"], "name": ["c"]})
    frame.info()
    print(frame.dtypes, frame.isna().sum(), frame.columns, sep="\n")
    print("| column | type |\n| password | text |\n| city | text |")
    text = capsys.readouterr().out
    assert redactor().redact(text) == text
