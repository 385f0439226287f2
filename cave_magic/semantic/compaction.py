"""Making room in a full window, in one large step, so that the cache holds until the next."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from cave_magic.events import Event, Notice
from cave_magic.messages import estimate_tokens
from cave_magic.semantic import prompt
from cave_magic.semantic.history import Clearance, History, Turn
from cave_magic.semantic.summary import Summarist

Run = list[Turn]

SMALL_PAST = 600
"""A small model reads slowly, and gains little from old turns."""
_SUMMARY_TOKENS = 1_500
_INSTRUCTION_TOKENS = 1_000
_LEAST_SUMMARY_TOKENS = 40
_SHORT_OBSERVATION = 30
_LONGEST_INSTRUCTION = 300
_STANDING = re.compile(
    r"""(?: ^ | [,;:]\s | \b(?:please|and|but|you|should|must)\s )
        (?: always | never | remember | assume | note\ that | keep\ in\ mind )\b
      | \b(?: from\ (?:now|here)\ on | going\ forward | in\ (?:the\ )?future | by\ default
            | (?:i|we)\ (?:prefer|always|never) | for\ the\ rest\ of | whenever | every\ time )\b
    """,
    re.IGNORECASE | re.VERBOSE,
)


def compact(
    history: History,
    room: int,
    summarist: Summarist,
    file: Callable[[list[Run]], None],
    *,
    small: bool,
) -> Generator[Event, None, int]:
    """Old observations go first, then old questions. `file` keeps them where they can be found.

    The history has just been given a new prefix. Nothing in it changes until the very end, so an
    interrupt loses nothing. Gives the tokens now needed. If they exceed `room`, nothing went.
    """
    asked = history.last_question()
    before, question = history.turns[:asked], history.turns[asked]
    context = [turn for turn in before if turn.kind == "context"]
    lead = [turn for turn in before if turn.kind in ("summary", "instruction")]
    whole = _split(
        (turn for turn in before if turn.kind in ("question", "reply", "observation")), "question"
    )
    free = room - estimate_tokens(history.system) - _tokens([*context, question])
    attempts = _latest_attempts(history.turns[asked + 1 :], free // 2)
    if (spare := free - _tokens(attempts)) < 0:
        return room - spare
    goal = min(spare // 2, SMALL_PAST) if small else spare // 2

    runs = whole
    if _tokens(chain(lead, *runs)) > goal:
        # The last result stays, since a follow-up is about it.
        runs = [*map(_thinned, whole[:-1]), *whole[-1:]]
    dropped = 0
    if _tokens(chain(lead, *runs)) > goal:
        dropped = len(runs) - len(_newest(runs, goal // 3))
        source = [*lead, *chain(*whole[:dropped])]
        # One long question must not cost the instructions, which nothing could bring back.
        left = spare - _tokens(chain(*runs[dropped:]))
        said = _newest_instructions(source, min(_INSTRUCTION_TOKENS, room // 10, left))
        lead = [*(yield from _summary(source, goal * 2 // 5 - _tokens(said), summarist)), *said]

    changed = [n for n, run in enumerate(whole) if n < dropped or runs[n] != run]
    file([whole[n] for n in changed if not whole[n][0].filed])
    for n in changed:
        runs[n] = [replace(runs[n][0], filed=True), *runs[n][1:]]
    history.turns = [*lead, *chain(*runs[dropped:]), *context, question, *attempts]
    if dropped:
        yield Notice("The conversation is long, so the oldest questions are now a summary.")
    elif changed:
        yield Notice("The conversation is long, so the model no longer sees old results.")
    return history.tokens


def _tokens(turns: Iterable[Turn]) -> int:
    return sum(turn.tokens for turn in turns)


def _split(turns: Iterable[Turn], opening: str) -> list[Run]:
    groups: list[Run] = []
    for turn in turns:
        if turn.kind == opening or not groups:
            groups.append([])
        groups[-1].append(turn)
    return groups


def _newest(groups: Sequence[Run], budget: int) -> Sequence[Run]:
    start = len(groups)
    while start and (budget := budget - _tokens(groups[start - 1])) >= 0:
        start -= 1
    return groups[start:]


def _thinned(turns: Run) -> Run:
    """What the user said or did stays, since the kernel does not hold it."""
    return [
        replace(turn, text=prompt.RESULT_LEFT_OUT)
        if turn.kind == "observation"
        and turn.tokens > _SHORT_OBSERVATION
        and not turn.text.startswith("The user ")
        else turn
        for turn in turns
    ]


def _latest_attempts(turns: Run, budget: int) -> Run:
    """Of the run in progress. Its last reply, and what came of that, stay whole."""
    if _tokens(turns) <= budget:
        return turns
    *earlier, last = _split(turns, "reply") or [[]]
    return [*chain(*_newest(list(map(_thinned, earlier)), budget - _tokens(last))), *last]


def _summary(turns: Run, budget: int, summarist: Summarist) -> Generator[Event, None, Run]:
    source = [turn for turn in turns if turn.kind != "instruction"]
    budget = min(_SUMMARY_TOKENS, budget) - _LEAST_SUMMARY_TOKENS // 2
    if not source or budget < _LEAST_SUMMARY_TOKENS:
        return []
    clearance = Clearance.covering(turn.clearance for turn in source)
    text = yield from summarist.summarise(source, clearance, budget)
    return [Turn("user", "summary", f"{prompt.SUMMARY}\n{text}", clearance)]


def _newest_instructions(turns: Run, budget: int) -> Run:
    said = [each for turn in turns for each in _instructions(turn)]
    latest = {turn.text: [turn] for turn in reversed(said)}
    return list(chain(*_newest([*latest.values()][::-1], budget)))


def _instructions(turn: Turn) -> Run:
    """Sentences that are meant to outlast their question."""
    if turn.kind == "instruction":
        return [turn]
    if turn.kind != "question" and not turn.text.startswith(prompt.REJECTED):
        return []
    sentences = re.split(r"(?<=[.!?])\s+|\n", turn.text.removeprefix(prompt.REJECTED))
    return [
        Turn("user", "instruction", f"The user said earlier: {sentence}", turn.clearance)
        for sentence in map(str.strip, sentences)
        if len(sentence) <= _LONGEST_INSTRUCTION
        and _STANDING.search(sentence)
        and not sentence.endswith("?")
    ]
