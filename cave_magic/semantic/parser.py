"""Splits a streamed reply into reasoning, prose and its first step."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cave_magic.events import CodeDelta, ReasoningDelta, TextDelta

Delta = ReasoningDelta | TextDelta | CodeDelta

_DELTAS: dict[str, type[Delta]] = {"think": ReasoningDelta, "code": CodeDelta}
_PYTHON_FENCE = re.compile(
    r"(?<![`~])(?P<fence>`{3,}|~{3,}) ?(?:python3?|py)(?P<final>[ \t]+answer)?\s*$", re.IGNORECASE
)
_ANY_FENCE = re.compile(r"\s*(?P<fence>`{3,}|~{3,})(?P<info>[^`]*)$")
_THINK = re.compile(r"(?<!`)<(?P<closing>/?)think(?:ing)?>")
_LEXEME = re.compile(r"""\\.|\"{3}|'{3}|["'#]|`{3,}|^\s*~{3,}""")
# An unfinished line is shown up to where a fence or a tag may be starting.
_UNDECIDED = re.compile(r"```|~~~|</?think|[`~\s]{1,80}$|</?[a-z]*$")


@dataclass(frozen=True)
class Reply:
    text: str
    """What history keeps: no reasoning, no abandoned block, nothing after the step."""
    reasoning: str
    prose: str
    code: str | None
    final: bool
    unclosed: bool
    """It ended inside its code or its reasoning."""


class ReplyParser:
    """Works on whole lines, so the result does not depend on how the reply was chunked."""

    def __init__(self) -> None:
        self._reasoning = ""
        self._partial = ""
        self._shown = 0
        self._start_over()

    def _start_over(self) -> None:
        self._state: Literal["prose", "think", "quoted", "code", "done"] = "prose"
        self._prose = ""
        self._block: list[str] = []
        self._fence = ""
        self._final = False
        self._string: str | None = None
        self._after_step = ""

    @property
    def run_on(self) -> int:
        """How many characters the model has written since its step closed."""
        return len(self._after_step) + len(self._partial) if self._state == "done" else 0

    def feed(self, chunk: str) -> Iterator[Delta]:
        *lines, self._partial = (self._partial + chunk).split("\n")
        for line in lines:
            yield from self._take(line.removesuffix("\r") + "\n")
            self._shown = 0
        undecided = _UNDECIDED.search(self._partial, self._shown)
        yield from self._show(self._partial[: undecided.start() if undecided else None])

    def finish(self) -> Reply:
        for _ in self._take(self._partial):
            pass
        code = self._code() if self._state == "done" else ""
        block = ""
        if code:
            block = f"{self._fence}python{' answer' * self._final}\n{code}\n{self._fence}"
        return Reply(
            text=(self._prose.rstrip(" \t") + block).strip(),
            reasoning=self._reasoning.strip(),
            prose=self._prose.strip(),
            code=code or None,
            final=self._final,
            unclosed=self._state in ("code", "think"),
        )

    def _code(self) -> str:
        # Python reads a lone carriage return as a line break, so the user must see one.
        code = "".join(self._block).replace("\r", "\n").strip("\n")
        return (textwrap.dedent(code) if code[:1].isspace() else code).rstrip()

    def _show(self, line: str) -> Iterator[Delta]:
        if (fresh := line[self._shown :]) and self._state != "done":
            self._shown = len(line)
            yield _DELTAS.get(self._state, TextDelta)(fresh)

    def _take(self, line: str) -> Iterator[Delta]:
        if self._state == "code":
            yield from self._take_code(line)
        elif self._state != "quoted" and (tag := _THINK.search(line)):
            yield from self._take_text(line[: tag.start()])
            self._cross_tag(closing=bool(tag["closing"]))
            self._shown = 0
            yield from self._take(line[tag.end() :])
        else:
            yield from self._take_text(line)

    def _cross_tag(self, *, closing: bool) -> None:
        if not closing:
            self._state = "think" if self._state == "prose" else self._state
        elif self._state == "think":
            self._state = "prose"
        else:
            # Some chat templates write the opening tag themselves: all so far was a draft.
            self._reasoning += self._prose + "".join(self._block) + self._after_step
            self._start_over()

    def _take_text(self, line: str) -> Iterator[Delta]:
        if self._state == "prose" and (opening := _PYTHON_FENCE.search(line)):
            if lead := line[: opening.start()].rstrip():
                yield from self._show(lead)
                self._prose += lead + "\n"
            self._open(opening)
            return
        yield from self._show(line)
        if self._state == "done":
            self._after_step += line
        elif self._state == "think":
            self._reasoning += line
        else:
            self._prose += line
            self._track_other_fence(line)

    def _track_other_fence(self, line: str) -> None:
        if not (match := _ANY_FENCE.match(line)):
            return
        if self._state == "prose":
            self._state, self._fence = "quoted", match["fence"]
        elif match["fence"].startswith(self._fence) and not match["info"].strip():
            self._state = "prose"

    def _open(self, opening: re.Match[str]) -> None:
        self._state, self._block, self._string = "code", [], None
        self._fence, self._final = opening["fence"], bool(opening["final"])

    def _take_code(self, line: str) -> Iterator[Delta]:
        fence_at = self._scan_code(line)
        if self._string is None and (opening := _PYTHON_FENCE.search(line)):
            self._open(opening)  # The block was cut and is starting again.
        elif fence_at is None:
            self._block.append(line)
            yield from self._show(line)
        elif re.fullmatch(r"[`~]+\w+", line[fence_at:].strip()):
            self._state, self._block = "prose", []  # Cut, and another language follows.
            yield from self._take_text(line[fence_at:])
        else:
            self._block.append(line[:fence_at])
            yield from self._show(line[:fence_at].rstrip())
            self._state = "done"

    def _scan_code(self, line: str) -> int | None:
        """Follow Python's strings through a line, and find a closing fence outside them."""
        for match in _LEXEME.finditer(line):
            lexeme = match.group().strip()
            if self._string:
                if lexeme.startswith(self._string):
                    self._string = None
            elif lexeme == "#":
                break
            elif lexeme.startswith(self._fence):
                return match.start()
            elif lexeme[0] in "'\"":
                self._string = lexeme
        if self._string and len(self._string) == 1:
            self._string = None
        return None
