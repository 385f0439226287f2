import json
import subprocess
import sys

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from cave_magic.errors import ProviderError
from cave_magic.steps import Decision
from cave_magic.tracing import Tracer
from tests.support import answer, scripted, step

REPLIES = step("raise KeyError(city)"), answer("print(city, 'hunter2'); city")


@pytest.fixture
def traced(monkeypatch):
    """Gives a function that runs a question inside a span, and returns the result and the spans."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))

    def run(*replies, content=False, **options):
        agent, model = scripted({"city": "Oslo"}, *replies)
        model.name, model.destination = "anthropic:some:model", "example.com:8443"
        events = list(agent.stream("Which town?", **options))
        tracer = Tracer(lambda: content, lambda text: text.replace("hunter2", "[redacted]"))
        # The global provider can be set only once in a process.
        monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
        with trace.get_tracer("test").start_as_current_span("caller") as caller:
            for event in events:
                tracer.listen(event)
                assert trace.get_current_span() is caller
        return events[-1].result, exporter.get_finished_spans()

    return run


def text_of(spans):
    return "".join(span.to_json() for span in spans)


def test_spans_nest_under_the_callers(traced):
    result, (*children, root, caller) = traced(*REPLIES)
    assert [span.name for span in children] == ["chat some:model", "execute_tool python"] * 2
    assert root.name == "invoke_agent cave_magic"
    assert root.parent.span_id == caller.context.span_id
    assert {span.parent.span_id for span in children} == {root.context.span_id}
    chat = children[0].attributes
    assert (chat["gen_ai.provider.name"], chat["server.port"]) == ("anthropic", 8443)
    tokens = [span.attributes["gen_ai.usage.input_tokens"] for span in (*children[::2], root)]
    assert tokens[0] + tokens[1] == tokens[2] == result.usage.input_tokens
    assert [span.attributes.get("error.type") for span in children[1::2]] == ["KeyError", None]
    assert (children[1].status.is_ok, root.status.is_ok) == (False, True)


def test_there_is_no_content_by_default(traced):
    text = text_of(traced(*REPLIES)[1])
    assert not [word for word in ("Oslo", "city", "town") if word in text]


def test_content_is_redacted_and_named_by_the_conventions(traced):
    _, spans = traced(*REPLIES, content=True)
    used = {name for span in spans for name in span.attributes if name.startswith("gen_ai.")}
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert "hunter2" not in text_of(spans)
    assert spans[3].attributes["gen_ai.tool.call.result"] == "Oslo [redacted]\n"
    assert json.loads(spans[4].attributes["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Which town?"}]}
    ]


def test_schema_privacy_keeps_values_out_of_content(traced):
    text = text_of(traced(*REPLIES, content=True, privacy="schema")[1])
    assert "Which town?" in text
    assert "Oslo" not in text


def test_a_provider_error_ends_every_span(traced):
    _, (chat, root, _) = traced(ProviderError("down"))
    assert chat.attributes["error.type"] == root.attributes["error.type"] == "provider_error"


def test_a_rejected_step_is_no_tool_call(traced):
    _, (_, root, _) = traced(step("x = 1"), approve=lambda _: Decision("reject"))
    assert [event.name for event in root.events] == ["cave.step.rejected"]
    assert root.status.is_ok


def test_opentelemetry_is_not_imported_for_those_who_do_not_use_it():
    code = (
        "import sys; from cave_magic import events, tracing;"
        "tracer = tracing.Tracer(bool, str);"
        "tracer.listen(events.RunStarted('r', 'q', 'm', 'd', 'values'));"
        "tracer.listen(events.RunFinished(events.Result('answered')));"
        "assert 'opentelemetry' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
