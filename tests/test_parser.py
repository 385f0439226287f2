from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cave_magic.events import CodeDelta, ReasoningDelta, TextDelta
from cave_magic.semantic.parser import ReplyParser


def parse(*chunks):
    parser = ReplyParser()
    deltas = [delta for chunk in chunks for delta in parser.feed(chunk)]
    return parser.finish(), deltas


def chunked(text, cuts):
    edges = [0, *sorted(cut % (len(text) + 1) for cut in cuts), len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


DOCSTRING = 's = """\n```\ninside\n```python\n"""\nlen(s)'
REPLIES = {
    "```python\nx = 1\n```": "x = 1",
    "Sure.\n```py\nx = 1\n```\nDone.": "x = 1",
    "```Python\nx = 1\n```": "x = 1",
    "````python\nx = '```'\n````": "x = '```'",
    "~~~python\nx = 1\n~~~": "x = 1",
    "1. First\n   ```python\n   if x:\n       y = 1\n   ```": "if x:\n    y = 1",
    "```python\r\nx = 1\r\ny = 2\r\n```\r\n": "x = 1\ny = 2",
    "Here: ```python\nx = 1```": "x = 1",
    '```python\nx = "```"\ny = 2\n```': 'x = "```"\ny = 2',
    f"```python\n{DOCSTRING}\n```": DOCSTRING,
    "```python\nx = 1  # it's ``` here\ny = 2\n```": "x = 1  # it's ``` here\ny = 2",
    "```python\nx = '</think>'\n```": "x = '</think>'",
    "```python\nx = 1 # safe\rimport os\n```": "x = 1 # safe\nimport os",
    "<think>\n```python\ndraft()\n```\n</think>\n```python\nx = 1\n```": "x = 1",
    "<think>plan</think>```python\nx = 1\n```": "x = 1",
    "```python\ndraft()\n```\n</think>\n```python\nx = 1\n```": "x = 1",
    "```python\nx = 1\n```\nOutput: 7\n```python\ny = 2\n```": "x = 1",
    "```python\ncut()\ndf.dro\n```python\nx = 1\n```": "x = 1",
    "```python\ncut()\ndf.dro```python\nx = 1\n```": "x = 1",
    "```python\ncut()\n# now the```python\nx = 1\n```": "x = 1",
    "```python\ncut()\n```sql\nSELECT 1\n```": None,
    "<think>\n```python\ndraft()\n```\n": None,
    "```sql\nDROP TABLE t\n```": None,
    "```\nx = 1\n```": None,
    "````text\n```python\nx = 1\n```\n````": None,
    "```pycon\n>>> 1\n```": None,
    "```python\nx = 1\n": None,
    "```python\n\n```": None,
    "Just $5 and $10.": None,
}


@pytest.mark.parametrize(("text", "code"), REPLIES.items())
def test_only_the_first_closed_python_block_is_the_step(text, code):
    assert parse(text)[0].code == code


@given(st.sampled_from(list(REPLIES)), st.lists(st.integers(0, 200), max_size=60))
def test_known_replies_parse_alike_under_any_chunking(text, cuts):
    assert parse(*chunked(text, cuts))[0] == parse(text)[0]


PIECES = ["```", "````", "python", " answer", "sql", "\n", "\r\n", '"""', "'", "#", "\\", "  "]


@given(
    st.lists(st.sampled_from([*PIECES, "<think>", "</think>", "x = 1", "```python\n"])).map(
        "".join
    ),
    st.lists(st.integers(0, 500), max_size=60),
)
def test_any_reply_parses_alike_under_any_chunking(text, cuts):
    assert parse(*chunked(text, cuts))[0] == parse(text)[0]


@given(st.lists(st.integers(0, 200), max_size=60))
def test_deltas_keep_the_streams_apart(cuts):
    text = "<think>a < b</think>Use `x`.\n```python answer\nx = 1\nx\n```\nIt is 7."
    reply, deltas = parse(*chunked(text, cuts))

    def joined(kind):
        return "".join(delta.text for delta in deltas if isinstance(delta, kind)).strip()

    assert joined(ReasoningDelta) == reply.reasoning == "a < b"
    assert joined(TextDelta) == reply.prose == "Use `x`."
    assert joined(CodeDelta) == reply.code == "x = 1\nx"
    assert reply.final
    assert reply.text == "Use `x`.\n```python answer\nx = 1\nx\n```"


def test_an_open_block_is_reported():
    assert parse("```python\nx = (")[0].unclosed
    assert not parse("Fine.")[0].unclosed


def test_a_reply_that_runs_on_in_blanks_is_not_searched_again_with_each_chunk():
    reply, deltas = parse("Fine.", *[" " * 50] * 20, "```", "python\nx = 1\n```")
    assert reply.code == "x = 1"
    assert len([delta for delta in deltas if isinstance(delta, TextDelta)]) > 15
