"""Two more worlds and 24 more turns, scored as `stateful` is. Model-labelled.

They were written without sight of the code that helps a small model. Do not tune on them.
"""

from typing import Any

from benchmarks.stateful import Script, conversations
from benchmarks.values import Namespace
from benchmarks.worlds import one_of, tool
from cave_magic import Task


class Bank:
    """One customer's accounts, bills and cards."""

    def __init__(self) -> None:
        self.balances: dict[str, float] = {"current": 900, "savings": 2400, "holiday": 150}
        self.unpaid_bills = {"water": 35, "phone": 20, "rent": 650, "electricity": 80}
        self.frozen = {"debit": False, "credit": True}
        self.daily_limit: float = 300
        self.payments: list[dict[str, Any]] = []

    def _take(self, account: str, amount: float) -> None:
        if not 0 < amount <= self.balance_of(account):
            raise ValueError(f"Cannot take {amount}: {account} holds {self.balances[account]}")
        self.balances[account] -= amount

    @tool("bank.")
    def deposit(self, account: str, amount: float) -> None:
        """Pay money into an account from outside the bank."""
        self.balances[one_of(account, self.balances)] += amount

    @tool("bank.")
    def transfer(self, source: str, target: str, amount: float) -> None:
        """Move money from one of the customer's accounts to another."""
        one_of(target, self.balances)
        self._take(source, amount)
        self.deposit(target, amount)

    @tool("bank.")
    def pay_person(self, name: str, amount: float) -> None:
        """Send money to a person, from the current account."""
        self._take("current", amount)
        self.payments.append({"to": name.title(), "amount": amount})

    @tool("bank.")
    def pay_bill(self, bill: str) -> None:
        """Pay an unpaid bill in full, from the current account."""
        self._take("current", self.amount_due(bill))
        del self.unpaid_bills[bill]

    @tool("bank.")
    def set_frozen(self, card: str, frozen: bool) -> None:
        """Freeze or unfreeze a card."""
        self.frozen[one_of(card, self.frozen)] = frozen

    @tool("bank.")
    def set_daily_limit(self, amount: float) -> None:
        """Change how much the cards may spend in a day."""
        self.daily_limit = amount

    @tool("bank.")
    def get_daily_limit(self) -> float:
        """How much the cards may spend in a day."""
        return self.daily_limit

    @tool("bank.")
    def balance_of(self, account: str) -> float:
        """The money in an account."""
        return self.balances[one_of(account, self.balances)]

    @tool("bank.")
    def amount_due(self, bill: str) -> float:
        """The amount of an unpaid bill."""
        return self.unpaid_bills[one_of(bill, self.unpaid_bills)]


class Garden:
    """The state of a vegetable garden."""

    def __init__(self) -> None:
        self.watering = {"tomatoes": 20, "beans": 10, "lettuce": 15, "herbs": 0}
        self.start_hour = 7
        self.covered = {"pond": False, "sandpit": True, "compost": False}
        self.mowing: str | None = None


def bank() -> Namespace:
    return {"bank": Bank()}


def garden() -> Namespace:
    garden = Garden()

    @tool()
    def set_watering(crop: str, minutes: int) -> None:
        """Set for how many minutes a day a crop is watered. 0 is no watering."""
        garden.watering[one_of(crop, garden.watering)] = minutes

    @tool()
    def get_watering(crop: str) -> int:
        """For how many minutes a day a crop is watered."""
        return garden.watering[one_of(crop, garden.watering)]

    @tool()
    def set_start_hour(hour: int) -> None:
        """Set the hour at which the watering starts, from 0 to 23."""
        garden.start_hour = hour

    @tool()
    def get_start_hour() -> int:
        """The hour at which the watering starts."""
        return garden.start_hour

    @tool()
    def set_cover(place: str, covered: bool) -> None:
        """Cover or uncover a place."""
        garden.covered[one_of(place, garden.covered)] = covered

    @tool()
    def start_mowing(area: str) -> None:
        """Send the mower to an area: lawn, orchard or meadow."""
        garden.mowing = one_of(area.lower(), ("lawn", "orchard", "meadow"))

    @tool()
    def park_mower() -> None:
        """Stop mowing and park the mower."""
        garden.mowing = None

    watering = set_watering, get_watering, set_start_hour, get_start_hour
    tools = *watering, set_cover, start_mowing, park_mower
    return {"garden": garden} | {each.__name__: each for each in tools}


BANK: list[Script] = [
    [
        ("Please deposit 120 into savings.", "bank.deposit('savings', 120)"),
        (
            "Pay the water bill and the phone bill.",
            "bank.pay_bill('water'); bank.pay_bill('phone')",
        ),
        ("I owe Marta 45, so send her that.", "bank.pay_person('Marta', 45)"),
        ("Jonas should get the same amount.", "bank.pay_person('Jonas', 45)"),
    ],
    [
        (
            "I can't find my debit card. Freeze it, and unfreeze the credit card.",
            "bank.set_frozen('debit', True); bank.set_frozen('credit', False)",
        ),
        ("Bring my daily limit down by 50.", "bank.set_daily_limit(250)"),
        (
            "Pay the rent, provided there's at least 800 in my current account.",
            "bank.pay_bill('rent')",
        ),
        (
            "The lost card turned up, so unfreeze it. Then send 30 to Priya.",
            "bank.set_frozen('debit', False); bank.pay_person('Priya', 30)",
        ),
    ],
    [
        (
            "Move 200 from savings over to the holiday account.",
            "bank.transfer('savings', 'holiday', 200)",
        ),
        ("Move another 50 the same way.", "bank.transfer('savings', 'holiday', 50)"),
        (
            "Settle all the bills that are under 50.",
            "bank.pay_bill('water'); bank.pay_bill('phone')",
        ),
        (
            "Deposit 75 into whichever account has the least money.",
            "bank.deposit('holiday', 75)",
        ),
    ],
]
GARDEN: list[Script] = [
    [
        ("The herbs need 5 minutes of water a day.", "set_watering('herbs', 5)"),
        (
            "Have the watering start at 6 in the morning, and get the orchard mown.",
            "set_start_hour(6); start_mowing('orchard')",
        ),
        ("Actually, start the watering an hour earlier than that.", "set_start_hour(5)"),
        ("Park the mower and cover up the pond.", "park_mower(); set_cover('pond', True)"),
    ],
    [
        ("Stop watering the lettuce.", "set_watering('lettuce', 0)"),
        ("That goes for the beans as well.", "set_watering('beans', 0)"),
        (
            "A storm is coming, so cover everything that's still uncovered.",
            "set_cover('pond', True); set_cover('compost', True)",
        ),
        (
            "If the tomatoes get over 25 minutes of water, cut them to 12. If not, mow the meadow.",
            "start_mowing('meadow')",
        ),
    ],
    [
        ("Take the cover off the sandpit.", "set_cover('sandpit', False)"),
        ("Double the watering time for the tomatoes.", "set_watering('tomatoes', 40)"),
        ("Water the herbs for as long as the lettuce.", "set_watering('herbs', 15)"),
        (
            "Put that cover back on, then send the mower out to the lawn.",
            "set_cover('sandpit', True); start_mowing('lawn')",
        ),
    ],
]
SCRIPTS = {bank: BANK, garden: GARDEN}


def load() -> list[Task]:
    return conversations(SCRIPTS)
