import pytest

from cave_magic.errors import UsageError
from cave_magic.notebook.options import parse


@pytest.mark.parametrize(
    ("line", "arguments", "text"),
    [
        ("", {}, ""),
        ("-y --into top", {"approve": "safe", "into": "top"}, ""),
        ("--approve=all --max-steps 3", {"approve": "all", "max_steps": 3}, ""),
        ("--with a, @b,c --timeout .5", {"only": ["a", "b", "c"], "timeout": 0.5}, ""),
        ("-m 'local:C:\\my models\\a.gguf'", {"model": "local:C:\\my models\\a.gguf"}, ""),
        ("--model ollama:qwen3:4b", {"model": "ollama:qwen3:4b"}, ""),
        ("-y what's  $x or {y}?", {"approve": "safe"}, "what's  $x or {y}?"),
        ("-5 or -x is less?", {}, "-5 or -x is less?"),
    ],
)
def test_options_then_text_as_typed(line, arguments, text):
    assert parse(line) == (arguments, text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--aprove all", "Unknown option --aprove. Did you mean --approve?"),
        ("—privacy schema", "Did you mean --privacy?"),
        ("--privacy shema", "Did you mean schema?"),
        ("--approve", "takes one of: ask, safe, all"),
        ("--into -y", "--into needs a name"),
        ("--with ,", "--with needs variable names"),
        ("--max-steps 0", "whole number above 0"),
        ("--max-steps 1.5", "whole number above 0"),
        ("--timeout nan", "seconds above 0"),
        ("--timeout -1", "seconds above 0"),
        ("-y=no", "takes no value"),
        ("-y --approve all", "contradicts"),
        ("total by region --privacy schema", "Put --privacy before the question"),
        ("total by region --privcy schema", "Did you mean --privacy?"),
    ],
)
def test_bad_options_name_the_cause(line, message):
    with pytest.raises(UsageError) as error:
        parse(line)
    assert message in str(error.value)
