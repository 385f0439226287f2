"""Function calling over many turns, in the manner of the CaveAgent paper. Model-labelled.

A turn is right if the whole state afterwards equals what the reference code leaves, so a mistake
counts against the later turns too, until it is put right. What a system says is not scored.
"""

import json
from collections.abc import Callable

from benchmarks import worlds
from benchmarks.tasks import Scorer, Seen, Verdict, scored
from benchmarks.values import Namespace, evaluate
from cave_magic import Task, Turn

Script = list[tuple[str, str]]
"""Each request, and the reference code that carries it out."""

SHOP: list[Script] = [
    [
        ("Put 2 mugs in my cart.", "shop.add_to_cart('mug', 2)"),
        (
            "Add a teapot and 4 spoons too.",
            "shop.add_to_cart('teapot', 1); shop.add_to_cart('spoon', 4)",
        ),
        ("Make that 3 mugs in all.", "shop.set_quantity('mug', 3)"),
        ("Check out, with delivery to Leeds.", "shop.checkout('Leeds')"),
    ],
    [
        (
            "I'd like one kettle and one tray.",
            "shop.add_to_cart('kettle', 1); shop.add_to_cart('tray', 1)",
        ),
        ("If my cart comes to more than 40, use the coupon SAVE5.", "shop.apply_coupon('SAVE5')"),
        ("Take the tray out of the cart.", "shop.set_quantity('tray', 0)"),
        (
            "Add 2 spoons, then send the order to Porto.",
            "shop.add_to_cart('spoon', 2); shop.checkout('Porto')",
        ),
    ],
    [
        (
            "A delivery of 6 teapots has arrived. Add them to the stock.",
            "shop.restock('teapot', 6)",
        ),
        ("Raise their price by 3.", "shop.set_price('teapot', 25)"),
        (
            "Restock 10 of every item that has fewer than 6 in stock.",
            "shop.restock('kettle', 10); shop.restock('tray', 10)",
        ),
        ("Halve the price of the most expensive item.", "shop.set_price('kettle', 15)"),
    ],
]
HOME: list[Script] = [
    [
        ("Set the bedroom light to 30.", "set_light('bedroom', 30)"),
        ("Set the heating to 21 and play some jazz.", "set_thermostat(21); play_music('jazz')"),
        ("Make it 2 degrees warmer.", "set_thermostat(23)"),
        ("Stop the music and lock the front door.", "stop_music(); set_lock('front', True)"),
    ],
    [
        ("Turn off the office light.", "set_light('office', 0)"),
        ("Do the same in the kitchen.", "set_light('kitchen', 0)"),
        ("Lock every door.", "set_lock('front', True); set_lock('garage', True)"),
        (
            "If the heating is above 18, lower it to 16. Otherwise turn off the hall light.",
            "set_thermostat(16)",
        ),
    ],
    [
        ("Unlock the back door.", "set_lock('back', False)"),
        ("Dim the kitchen light to half of what it is now.", "set_light('kitchen', 40)"),
        ("Make the bedroom as bright as the office.", "set_light('bedroom', 100)"),
        (
            "Lock that door again, and put on some classical music.",
            "set_lock('back', True); play_music('classical')",
        ),
    ],
]
SCRIPTS = {worlds.shop: SHOP, worlds.home: HOME}


def load() -> list[Task]:
    return conversations(SCRIPTS)


def conversations(by_world: dict[Callable[[], Namespace], list[Script]]) -> list[Task]:
    """A task for each script. A world keeps its state in the variable that has its name."""
    return [
        Task(world, [_turn(world, number, script[: n + 1], script) for n in range(len(script))])
        for world, scripts in by_world.items()
        for number, script in enumerate(scripts, 1)
    ]


def _turn(world: Callable[[], Namespace], number: int, so_far: Script, whole: Script) -> Turn:
    name = world.__name__
    probe = f"__import__('json').dumps(vars({name}))"

    def judge(seen: Seen) -> Verdict:
        code = "\n".join(code for _, code in so_far)
        expected = json.loads(evaluate(f"{code}\n{probe}", world()))
        state = json.loads(seen["checked"] or "null")
        return state == expected, expected, state

    kind = "final state" if so_far == whole else "earlier turn"
    return scored(so_far[-1][0], Scorer(f"{name}-{number}.{len(so_far)}", kind, judge, probe))
