"""A JSON tool-calling agent, as in the paper: all data passes through the model's context.

The tags and the list of calls are the format that SmolLM2 was trained on.
"""

import json
import re
from typing import Any

from benchmarks.systems import MAX_STEPS
from benchmarks.systems.baseline import Chat, example_subjects, frames, functions, states, summary
from benchmarks.systems.frame_tools import frame_tools

_RULES = """\
You are an expert in calling functions. Given a question and a set of tools, make the one or more \
tool calls that it needs.

You have access to the following tools:
<tools>{tools}</tools>

Your output must be in exactly this format, with no other text, and each argument of the right type:
<tool_call>[
{{"name": "func_name1", "arguments": {{"argument1": "value1", "argument2": "value2"}}}},
... (more tool calls as required)
]</tool_call>"""
_NEXT = "If that answers my question, reply with the answer alone. If not, call another tool."
_CARRY_ON = "Make the calls that my request still needs. If it needs none, reply: Done."


class JsonAgent:
    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None:
        self.variables = variables
        self.tables = [summary(name, frame) for name, frame in frames(variables).items()]
        tools = (
            frame_tools(variables) if self.tables else [(f.schema, f) for f in functions(variables)]
        )
        self.tools = {schema["name"]: tool for schema, tool in tools}
        listed = json.dumps([{"type": "function", "function": schema} for schema, _ in tools])
        self.states = states(variables)
        told = [_RULES.format(tools=listed), *self.tables, *self.states]
        self.chat = Chat(url, model, "\n\n".join(told))
        if self.tables:
            self._show_examples(*next(iter(frames(variables).items())))

    def _show_examples(self, table: str, frame: Any) -> None:
        """Without them, a small model picks the wrong tool and never stops to answer."""
        if not (subjects := example_subjects(frame)):
            return
        number, group, value = subjects
        where = f"{group if group.isidentifier() else f'`{group}`'} == {value!r}"
        total, scope = {"column": number, "function": "sum"}, ""
        if frame[group].nunique() <= 10:  # Its result goes into the prompt.
            total["group_by"], scope = group, f" for each {group}"
        mean = {"column": number, "function": "mean", "where": where}
        for question, name, arguments in [
            (f"How many rows have {group} {value}?", "count_rows", {"where": where}),
            (f"What is the total {number}{scope}?", "aggregate", total),
            (f"What is the average {number} for {value}?", "aggregate", mean),
        ]:
            call = {"name": name, "arguments": {"table": table, **arguments}}
            result = self.tools[name](table, **arguments)
            self.chat.add(question, f"<tool_call>{json.dumps([call])}</tool_call>")
            self.chat.add(_response([result]), json.dumps(result))

    def ask(self, question: str) -> Any:
        message, read, result = question, None, None
        for _ in range(MAX_STEPS):
            reply, read = self.chat.say(message), result
            if not re.search(r'<tool_call>|"arguments"', reply):
                return _parsed(reply)
            try:
                calls = _calls(reply)
                results = [self.tools[call["name"]](**call["arguments"]) for call in calls]
            except Exception as error:
                message = f"That failed with {error!r}. Correct the call."
                continue
            # A small model that is asked to go on after an action does that action again.
            if self.states and any(each is not None for each in results):
                message = _response(results, _CARRY_ON)
                continue
            if not self.tables or not results:
                break  # The calls were the task, or there is no more to do.
            result = results[-1]
            message = _response(results)
        # A model that never stops calling is given the last result that it read as its answer.
        return read


def _response(results: list[Any], then: str = _NEXT) -> str:
    return f"<tool_response>{json.dumps(results)}</tool_response>\n{then}"


def _calls(reply: str) -> list[dict[str, Any]]:
    """A list in one pair of tags, or a call in each of several."""
    calls = []
    for text in re.findall(r"<tool_call>(.*?)(?:</tool_call>|\Z)", reply, re.DOTALL) or [reply]:
        written = json.loads(_unfenced(text))
        calls += written if isinstance(written, list) else [written]
    return calls


def _unfenced(text: str) -> str:
    return re.sub(r"```\w*|</?tool_response>", "", text).strip()


def _parsed(reply: str) -> Any:
    try:
        return json.loads(_unfenced(reply))
    except ValueError:
        return reply
