import io
import sys

import pytest

from cave_magic.console import ConsolePerson, available_person, visible_code
from cave_magic.steps import Decision, Effects, Outside, Step, Verdict

STEP = Step(
    "id",
    1,
    "rm('a\x1b[2K')",
    effects=Effects(
        reads=frozenset({"orders"}),
        outside=(Outside("files", "os.remove"),),
        unknown=("mystery()",),
        irreversible=("consumes rows",),
    ),
    verdict=Verdict("ask", ("A rule says so.",)),
)


@pytest.mark.parametrize(
    ("typed", "decision"),
    [
        ("y\n", Decision("approve")),
        ("\nwhat\n YES \n", Decision("approve")),
        ("a\n", Decision("approve_rest")),
        ("n\n", Decision("reject")),
        ("No, use the Median\n", Decision("reject", reason="use the Median")),
        ("y but only 2024\n", Decision("stop")),
        ("", Decision("stop")),
    ],
)
def test_only_a_plain_yes_approves(monkeypatch, typed, decision):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert ConsolePerson().decide(STEP) == decision


def test_the_step_is_shown_unless_a_view_has_shown_it(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\nn\n"))
    ConsolePerson().decide(STEP)
    shown = capsys.readouterr().out
    for part in ("rm('a⟨U+001B⟩[2K')", "orders", "os.remove", "mystery", "consumes", "A rule"):
        assert part in shown
    ConsolePerson(shown=True).decide(STEP)
    assert "rm(" not in capsys.readouterr().out


@pytest.mark.parametrize(("typed", "confirmed"), [("y\n", True), ("\n", False), ("", False)])
def test_confirmation_defaults_to_no(monkeypatch, typed, confirmed):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    assert ConsolePerson().confirm("Send?") is confirmed


def test_piped_input_is_nobody(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))
    assert available_person() is None


def test_what_cannot_be_seen_is_spelled_out_and_the_rest_is_left():
    assert visible_code("温度\t= 'größe 😀'\n") == "温度\t= 'größe 😀'\n"
    for hidden in "\r\x0c\xa0\xad\u200b\u202e\u2066\u3164\ufe0f\ufeff\U000e0041\ud800":
        assert visible_code(hidden) == f"⟨U+{ord(hidden):04X}⟩"
