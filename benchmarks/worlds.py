"""A shop whose methods are its tools, and a home that is run through functions."""

import inspect
from collections.abc import Callable
from typing import Any

from benchmarks.values import Namespace

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def tool[F: Callable[..., Any]](prefix: str = "") -> Callable[[F], F]:
    """Gives a function the JSON schema that says what its signature and docstring say."""

    def described(function: F) -> F:
        listed = inspect.signature(function).parameters
        types = {n: {"type": _TYPES[p.annotation]} for n, p in listed.items() if n != "self"}
        vars(function)["schema"] = {
            "name": prefix + function.__name__,
            "description": function.__doc__,
            "parameters": {"type": "object", "properties": types, "required": list(types)},
        }
        return function

    return described


def one_of(name: str, choices: Any) -> str:
    if name not in choices:
        raise ValueError(f"{name!r} is not one of {list(choices)}")
    return name


class Shop:
    """An online shop, with one customer's cart."""

    def __init__(self) -> None:
        self.prices = {"kettle": 30, "mug": 6, "teapot": 22, "tray": 14, "spoon": 2}
        self.stock = {"kettle": 3, "mug": 12, "teapot": 2, "tray": 5, "spoon": 40}
        self.cart: dict[str, int] = {}
        self.coupon: str | None = None
        self.orders: list[dict[str, Any]] = []

    @tool("shop.")
    def add_to_cart(self, item: str, quantity: int) -> None:
        """Put this many more of an item in the cart."""
        self.set_quantity(item, self.cart.get(item, 0) + quantity)

    @tool("shop.")
    def set_quantity(self, item: str, quantity: int) -> None:
        """Set how many of an item the cart holds. 0 takes it out."""
        if not 0 <= quantity <= self.stock[one_of(item, self.stock)]:
            raise ValueError(f"The stock of {item} is {self.stock[item]}")
        self.cart = {name: n for name, n in (self.cart | {item: quantity}).items() if n}

    @tool("shop.")
    def apply_coupon(self, code: str) -> None:
        """Use a coupon on the next order."""
        self.coupon = code

    @tool("shop.")
    def checkout(self, city: str) -> None:
        """Order what is in the cart, for delivery to a city. This empties the cart."""
        if not self.cart:
            raise ValueError("The cart is empty")
        self.orders.append({"items": self.cart, "coupon": self.coupon, "city": city})
        self.stock = {item: n - self.cart.get(item, 0) for item, n in self.stock.items()}
        self.cart, self.coupon = {}, None

    @tool("shop.")
    def restock(self, item: str, quantity: int) -> None:
        """Add this many of an item to the stock."""
        self.stock[one_of(item, self.stock)] += quantity

    @tool("shop.")
    def set_price(self, item: str, price: float) -> None:
        """Change the price of an item."""
        self.prices[one_of(item, self.prices)] = price  # type: ignore[assignment]

    @tool("shop.")
    def price_of(self, item: str) -> float:
        """The price of an item."""
        return self.prices[one_of(item, self.prices)]

    @tool("shop.")
    def stock_of(self, item: str) -> int:
        """How many of an item are in stock."""
        return self.stock[one_of(item, self.stock)]

    @tool("shop.")
    def cart_total(self) -> float:
        """The price of everything in the cart."""
        return sum(self.prices[item] * n for item, n in self.cart.items())


class Home:
    """The state of a smart home's devices."""

    def __init__(self) -> None:
        self.lights = {"kitchen": 80, "bedroom": 0, "hall": 40, "office": 100}
        self.thermostat = 19.0
        self.locked = {"front": False, "back": True, "garage": False}
        self.playing: str | None = None


def shop() -> Namespace:
    return {"shop": Shop()}


def home() -> Namespace:
    home = Home()

    @tool()
    def set_light(room: str, brightness: int) -> None:
        """Set a room's light, from 0 (off) to 100 (full)."""
        home.lights[one_of(room, home.lights)] = brightness

    @tool()
    def get_light(room: str) -> int:
        """The brightness of a room's light."""
        return home.lights[one_of(room, home.lights)]

    @tool()
    def set_thermostat(degrees: float) -> None:
        """Set the temperature that the heating keeps."""
        home.thermostat = degrees

    @tool()
    def get_thermostat() -> float:
        """The temperature that the heating keeps."""
        return home.thermostat

    @tool()
    def set_lock(door: str, locked: bool) -> None:
        """Lock or unlock a door."""
        home.locked[one_of(door, home.locked)] = locked

    @tool()
    def play_music(genre: str) -> None:
        """Play music of a genre."""
        home.playing = genre.lower()

    @tool()
    def stop_music() -> None:
        """Stop the music."""
        home.playing = None

    tools = set_light, get_light, set_thermostat, get_thermostat, set_lock, play_music, stop_music
    return {"home": home} | {each.__name__: each for each in tools}
