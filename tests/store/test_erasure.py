import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cave_magic.store.erasure import ERASED, Copies

PIECES = ["ab", "AB", "c", "long", " ", "\n", "\xa0", "ß", "İ", "ı", "Σ", "ς", "温度", "."]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
# Enough that a text's words choose which forms are tried.
OTHERS = [f"some other{number} passage" for number in range(40)]


@given(st.lists(TEXTS, min_size=1, max_size=4), TEXTS, TEXTS, st.sampled_from([[], OTHERS]))
def test_no_copy_is_left_wherever_it_stands(forms, before, after, others):
    copies, text = Copies(forms + others), before + forms[0] + after
    assert copies.occur_in(text)
    for rest in copies.erase(text).split(ERASED):
        assert not any(re.search(re.escape(form), rest, re.IGNORECASE) for form in forms)


@pytest.mark.parametrize("others", [[], OTHERS])
@pytest.mark.parametrize(
    ("forms", "text", "left"),
    [
        (["the net margin"], "Straße, İ: THE NET MARGINS.", "Straße, İ: [erased]S."),
        (["ılık su var"], "ILIK SU VAR", "[erased]"),
        (["οδός one two"], "ΟΔΌΣ one two", "[erased]"),
        (["one two three", "two three four"], "a one two three four b", "a [erased] b"),
        (["one two three", "two"], "one two three, two", "[erased], [erased]"),
        (["one two three", ""], "one two four", "one two four"),
    ],
)
def test_only_the_copies_go_in_any_letter_case(forms, text, left, others):
    copies = Copies(forms + others)
    assert (copies.erase(text), copies.occur_in(text)) == (left, left != text)
