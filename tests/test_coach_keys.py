"""A small model, asked for an answer under given keys."""

import pytest

from cave_magic.semantic.coach import keys
from tests.support import last_turn, whole
from tests.test_coach import ask, best_example, sales

METHOD = "\n" + "Use every row. " * 14


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("as a dict with the keys low and high, rounded to 2", ["low", "high"]),
        ("a dictionary with key n, rounded", ["n"]),
        ("Give a dict (keys: a, b, c).", ["a", "b", "c"]),
        ("a dict with the fields `a b`, 'c'", ["a b", "c"]),
        ("a dict with species as keys and means as values", []),
        ("a dict whose keys are the species", []),
        ("a dict with keys species.", []),
        ("Join them on the keys a and b.", []),
    ],
)
def test_keys_are_found_only_where_they_are_named(said, expected):
    assert keys.named_in(said) == expected


def test_the_example_has_the_key_and_the_precision_asked_for():
    task = f"Give the mean qty to one decimal place, as a dict with the key average.{METHOD}"
    assert best_example(task, {"sales": sales()}) == '{"average": round(sales["qty"].mean(), 1)}'


@pytest.mark.parametrize(
    ("draft", "objection"),
    [
        ('{"result": round(sales["Unit Price"].mean(), 1)}', 'Use the key "average".'),
        ('{"average": round(sales["Unit Price"].mean(), 3)}', "Round to 1 decimals."),
        ('{"average": round(sales[sales.qty == 17]["Unit Price"].mean(), 1)}', "not say 17."),
        ('{"average": round(sales["qty"].mean(), 1)}', 'Use the column "Unit Price".'),
    ],
)
def test_a_draft_of_another_shape_goes_back(draft, objection):
    task = f"Give the mean unit price to 1 decimal, as a dict with the key average.{METHOD}"
    result, model, _ = ask(task, draft, '{"average": round(sales["Unit Price"].mean(), 1)}')
    assert objection in last_turn(model)
    assert result.value == {"average": 50}


def test_the_grammar_holds_the_keys_and_labels_but_no_piece_of_a_secret():
    secret = "sk-ant-api03-Zq8vT2mXw9LpR4nB7cKd1FhJ6sYa3GeU"
    task = f'Is qty normal? Say "fine" or "odd" in a dict with the key verdict. Mine is {secret}'
    _, model, _ = ask(task, '{"verdict": sales["qty"].mean()}')
    grammar = model.requests[0].grammar
    assert r'"\"verdict\": " value' in grammar and '"odd"' in grammar
    assert secret[-12:] not in grammar + whole(model.requests[0])
