"""A JSON tool-calling agent, as in the paper: all data passes through the model's context.

The tags and the list of calls are the format that SmolLM2 was trained on.
"""

import json
import re
from typing import Any

from benchmarks.systems import MAX_STEPS
from benchmarks.systems.baseline import Chat, frames, functions, summary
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


class JsonAgent:
    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None:
        self.variables = variables
        self.tables = [summary(name, frame) for name, frame in frames(variables).items()]
        tools = (
            frame_tools(variables) if self.tables else [(f.schema, f) for f in functions(variables)]
        )
        self.tools = {schema["name"]: tool for schema, tool in tools}
        listed = json.dumps([{"type": "function", "function": schema} for schema, _ in tools])
        self.chat = Chat(url, model, "\n\n".join([_RULES.format(tools=listed), *self.tables]))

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
            if not self.tables or not results:
                break  # The calls were the task, or there is no more to do.
            result = results[-1]
            message = f"<tool_response>{json.dumps(results)}</tool_response>\n{_NEXT}"
        # A model that never stops calling is given the last result that it read as its answer.
        return read


def _calls(reply: str) -> list[dict[str, Any]]:
    """A list in one pair of tags, or a call in each of several."""
    calls = []
    for text in re.findall(r"<tool_call>(.*?)(?:</tool_call>|\Z)", reply, re.DOTALL) or [reply]:
        written = json.loads(_unfenced(text))
        calls += written if isinstance(written, list) else [written]
    return calls


def _unfenced(text: str) -> str:
    return re.sub(r"```\w*", "", text).strip()


def _parsed(reply: str) -> Any:
    try:
        return json.loads(_unfenced(reply))
    except ValueError:
        return reply
