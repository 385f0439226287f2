"""Asking a person through `input()`, and making a model's text safe to show them."""

import re
import sys
import unicodedata
from collections.abc import Callable
from typing import Any

from cave_magic.protocols import Person
from cave_magic.steps import Decision, Step

# Terminal controls, marks that reorder text, and surrogates, which cannot be encoded.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BLANK_GLYPHS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
UNUSUAL = re.compile(r"[^\t\n -~]")
"""Every character that might not show."""

_CHOICES = "[y]es, [n]o, n <reason>, [e]dit, [a]pprove the rest"


def _spelled(match: re.Match[str]) -> str:
    return f"⟨U+{ord(match[0]):04X}⟩"


def visible_text(text: str) -> str:
    """Prose, with its control characters spelled out."""
    return _CONTROLS.sub(_spelled, text.replace("\r\n", "\n"))


def visible_code(code: str) -> str:
    """Code, with every character spelled out that would not be seen for what it is."""

    def show(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0])[0] in "CZ" or _BLANK_GLYPHS.match(match[0])
        return _spelled(match) if hidden else match[0]

    return UNUSUAL.sub(show, code)


def step_title(step: Step) -> str:
    whose = f" of {visible_text(step.agent)}" if step.agent else ""
    return f"Step {step.number}{whose}{', edited' if step.edited else ''}"


def effects_line(step: Step) -> str:
    """What a step will do to the variables."""
    from cave_magic.runtime.effects import summary

    return visible_text(summary(step.effects))


def cautions(step: Step) -> list[tuple[str, str]]:
    """What a person must know before they approve a step, each as a label and its detail."""
    effects = step.effects
    sources: dict[str, list[str]] = {}
    for outside in effects.outside:
        sources.setdefault(outside.kind, []).append(outside.source)
    found = [
        *((f"Outside memory ({kind})", ", ".join(calls)) for kind, calls in sources.items()),
        ("Not known to stay in memory", ", ".join(effects.unknown)),
        ("Unbounded collect, which may not fit in memory", ", ".join(effects.collects)),
        ("Cannot be undone", "; ".join(effects.irreversible)),
        ("Denied" if step.verdict.action == "deny" else "Check", " ".join(step.verdict.reasons)),
    ]
    return [(label, visible_code(detail)) for label, detail in found if detail]


def running_kernel() -> Any:
    """The Jupyter kernel that this code runs in, or None."""
    ipython = sys.modules.get("IPython")
    return getattr(ipython and ipython.get_ipython(), "kernel", None)


def available_person(*, shown: bool = False) -> Person | None:
    """Whoever can answer `input()`. With `shown`, a view has already shown them each step."""
    if kernel := running_kernel():
        present = kernel.get_parent("shell").get("content", {}).get("allow_stdin", False)
    else:
        present = sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()
    return ConsolePerson(shown=shown) if present else None


class ConsolePerson:
    """Only a typed yes is a yes: an empty line asks again, and the end of input stops."""

    def __init__(self, *, shown: bool = False, keep: Callable[[], None] | None = None) -> None:
        """With `keep`, "approve and keep" is a choice too, and calls it."""
        self._shown, self._keep = shown, keep

    def decide(self, step: Step) -> Decision:
        if not self._shown:
            lines = [step_title(step), visible_code(step.code), "", effects_line(step)]
            lines += [f"! {label}: {detail}" for label, detail in cautions(step)]
            print("\n".join(lines).rstrip())
        try:
            while not (decision := _ask(step, self._keep)):
                pass
        except EOFError:
            return Decision("stop")
        return decision

    def confirm(self, question: str) -> bool:
        try:
            return input(f"{visible_text(question)} [y/N] ").strip().lower() in ("y", "yes")
        except EOFError:
            return False


def _ask(step: Step, keep: Callable[[], None] | None) -> Decision | None:
    choices = f"{_CHOICES}, approve and [k]eep" if keep else _CHOICES
    word, _, rest = input(f"Run step {step.number}? {choices}: ").strip().partition(" ")
    # "y but only for 2024" is not a yes to this code.
    match word.lower().rstrip(",:"), rest.strip():
        case "y" | "yes", "":
            return Decision("approve")
        case "k" | "keep", "" if keep:
            keep()
            return Decision("approve")
        case "a", "":
            return Decision("approve_rest")
        case "n" | "no", reason:
            return Decision("reject", reason=reason)
        case "e" | "edit", "":
            code = _edit(step.code)
            if code.strip():
                return Decision("approve", code=None if code == step.code else code)
    return None


def _edit(code: str) -> str:
    if running_kernel():
        print("Type the code to run instead. End it with a line that holds only a full stop.")
        return "\n".join(iter(lambda: input("... "), "."))

    from prompt_toolkit import prompt

    print("Edit the code, then press Esc and Enter to run it. Clear it to go back.")
    # On a thread of its own, since the caller may be inside an event loop.
    return prompt(default=code, multiline=True, in_thread=True)
