"""The help for small models, where the namespace holds functions and objects to call."""

from typing import Literal

import pytest

from cave_magic.events import Notice
from tests.support import last_turn, scripted, step, whole
from tests.test_coach import SMALL, ask


def test_a_box_of_functions_gets_a_grammar_of_their_calls():
    def refund(order: int, reason: str = ""):
        """Refund an order."""
        return order

    drafts = ["refund(order=1)\nrefund(order=2)\nrefund(order=1)"]
    result, model, _ = ask("Refund orders 1 and 2", *drafts, namespace={"refund": refund})
    assert result.value == [1, 2]
    assert '"refund(" "order=" int (", reason=" str)? ")"' in model.requests[0].grammar


def toolbox():
    def refund(order: int, fee: float = 0, include_shipping: bool = False):
        """Refund an order."""
        return order, fee

    def email_customer(text: str):
        """Send a message."""
        return text

    return {"refund": refund, "email_customer": email_customer}


def test_a_function_that_was_left_out_is_added_to_the_calls_so_far():
    drafts = ["refund(order=7)", 'refund(order=7)\nemail_customer(text="Done")']
    result, model, _ = ask("Refund order 7, then email the customer", *drafts, namespace=toolbox())
    assert result.value == [(7, 0), "Done"] and len(result.steps) == 1
    assert r'refund(order=7)\n"' in model.requests[1].grammar
    assert '"refund("' not in model.requests[1].grammar


def test_an_argument_that_the_request_gives_is_not_left_optional():
    question, drafts = "Refund order 7 with shipping, less 25", ["refund(order=7)"] * 2
    events = []
    _, model, _ = ask(question, *drafts, namespace=toolbox(), listen=events.append)
    first, second = (request.grammar for request in model.requests)
    assert '(", fee=" float)? (", include_shipping=" bool) ' in first
    assert '(", fee=" float) ' in second
    assert any("leaves out 25" in event.text for event in events if isinstance(event, Notice))


class Account:
    """A bank account."""

    def __init__(self):
        self.held, self.limit, self.frozen = 100.0, 50.0, False

    def deposit(self, amount: float) -> None:
        """Pay money in."""
        self.held += amount

    def freeze(self) -> None:
        """Block the card."""
        self.frozen = True

    def set_limit(self, amount: float) -> None:
        """Change the daily limit."""
        self.limit = amount

    def daily_limit(self) -> float:
        """The most that may be spent in a day."""
        return self.limit


def test_an_objects_methods_are_its_tools():
    account = Account()
    drafts = ["account.deposit(amount=5)\naccount.freeze()"]
    result, model, _ = ask("Deposit 5 and freeze it", *drafts, namespace={"account": account})
    assert (account.held, account.frozen, result.steps[0].code) == (105, True, drafts[0])
    assert '"account.deposit(" "amount=" float ")"' in model.requests[0].grammar


def test_an_action_that_was_asked_for_twice_is_done_twice():
    account = Account()
    draft = "account.deposit(amount=5)\naccount.deposit(amount=5)"
    ask("Deposit 5, then deposit 5 again", draft, namespace={"account": account})
    assert account.held == 110


def test_an_action_that_nobody_asked_for_goes_back_unrun():
    account = Account()
    drafts = ["account.deposit(amount=5)\naccount.freeze()", "account.freeze()"]
    _, model, _ = ask("Freeze the card", *drafts, namespace={"account": account})
    assert (account.held, account.frozen) == (100, True)
    assert "Nothing asks for account.deposit()" in last_turn(model)


def test_a_relative_or_conditional_request_reads_the_state():
    def grammar(question):
        drafts = ["account.freeze()"] * 2
        return ask(question, *drafts, namespace={"account": Account()})[1].requests[0].grammar

    assert '"amount=" reading' in grammar("Raise the limit by 10")
    assert '"amount=" reading' not in grammar("Set the limit to 10")
    assert '"if " reading' in grammar("If the limit is over 10, freeze the card")
    assert '"if " reading' not in grammar("Freeze the card")


def test_a_request_for_a_change_cannot_be_met_by_reading():
    def calls(question):
        drafts = ["account.freeze()"] * 2
        grammar = ask(question, *drafts, namespace={"account": Account()})[1].requests[0].grammar
        return next(line for line in grammar.splitlines() if line.startswith("call ::="))

    assert "daily_limit" not in calls("Set the limit to 10")
    assert "daily_limit" in calls("Look up the limit")


@pytest.mark.parametrize(
    ("question", "most"),
    [("Freeze the card.", 1), ("Deposit 5, then freeze it.", 2), ("Deposit 5 three times.", 8)],
)
def test_an_object_gets_no_more_calls_than_the_request_has_clauses(question, most):
    _, model, _ = ask(question, *["account.freeze()"] * 2, namespace={"account": Account()})
    assert f'(call "\\n"){{1,{most}}}' in model.requests[0].grammar


def test_the_same_again_is_as_relative_as_the_request_before():
    drafts = ["account.set_limit(amount=account.daily_limit() * 2)"] * 4
    _, model, agent = ask("Double the limit", *drafts, namespace={"account": Account()})
    agent.run("Do the same again")
    assert '"amount=" reading' in model.requests[-1].grammar


def test_a_question_about_an_objects_state_is_not_held_to_its_methods():
    result, model, _ = ask("What is the limit?", "account.limit", namespace={"account": Account()})
    assert result.value == 50 and "account." not in model.requests[0].grammar


def test_a_blank_object_never_replaces_the_users():
    namespace = {"account": (account := Account()), "Account": Account}
    ask("Deposit 5", "account = Account()\naccount.deposit(5)", namespace=namespace)
    assert namespace["account"] is account and account.held == 105


def test_repeating_a_failed_call_ends_the_run():
    drafts = ['account.deposit(amount="5")'] * 5
    result, _, _ = ask("Deposit 5", *drafts, namespace={"account": Account()})
    assert (result.stop_reason, len(result.steps)) == ("step_limit", 1)


def test_the_grammar_holds_no_value_when_only_the_schema_may_be_sent():
    def invoice(client: Literal["Hush Ltd"]):
        """Invoice a client."""

    def sent(privacy):
        agent, model = scripted({"invoice": invoice}, step("1"), traits=SMALL, privacy=privacy)
        agent.run("Invoice the client")
        return whole(model.requests[0]) + model.requests[0].grammar

    assert "Hush" in sent("values") and "Hush" not in sent("schema")
