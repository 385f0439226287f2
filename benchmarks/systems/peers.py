"""The peers, each set up as its documentation advises."""

import asyncio
from typing import Any

from benchmarks.systems import MAX_STEPS


class CaveAgent:
    """Variables are registered with descriptions, and one more is there to receive the answer."""

    def __init__(
        self, variables: dict[str, Any], url: str, model: str, with_columns: bool = True
    ) -> None:
        import cave_agent
        from cave_agent.models import OpenAIModel
        from cave_agent.runtime import IPythonRuntime, Variable

        registered = [
            Variable(name, frame, f"Columns: {list(frame)}" if with_columns else "A table")
            for name, frame in variables.items()
        ]
        answer = Variable("answer", None, "Store the answer to the question here")
        self.runtime = IPythonRuntime(variables=[*registered, answer])
        client = OpenAIModel(model_id=model, base_url=url, api_key="none")
        self.agent = cave_agent.CaveAgent(client, runtime=self.runtime, max_steps=MAX_STEPS)
        self.loop = asyncio.new_event_loop()

    @property
    def variables(self) -> dict[str, Any]:
        # `retrieve` gives registered names only, and a change may have made a new one.
        return dict(self.runtime._executor._shell.user_ns)

    def ask(self, question: str) -> Any:
        self.runtime.update_variable("answer", None)
        response = self.loop.run_until_complete(self.agent.run(question))
        answer = self.variables.get("answer")  # Missing until some code has run.
        return response.content if answer is None else answer


class Smolagents:
    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None:
        from smolagents import CodeAgent, OpenAIModel

        libraries = ["pandas", "numpy", "matplotlib", "seaborn", "scipy", "sklearn", "statsmodels"]
        self.unsent: dict[str, Any] | None = variables
        self.agent = CodeAgent(
            tools=[],
            model=OpenAIModel(model_id=model, api_base=url, api_key="none"),
            additional_authorized_imports=[f"{library}.*" for library in libraries],
            max_steps=MAX_STEPS,
            verbosity_level=-1,
        )

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self.agent.python_executor.state)

    def ask(self, question: str) -> Any:
        variables, self.unsent = self.unsent, None
        # Each run would otherwise put the first variables back, over any change.
        self.agent.state.clear()
        return self.agent.run(question, additional_args=variables, reset=False)


class PandasAI:
    """It queries tables and never changes them, so a table that it returns counts as the change."""

    def __init__(self, variables: dict[str, Any], url: str, model: str) -> None:
        import pandasai
        from pandasai_openai import OpenAI

        # It admits only OpenAI's model names. The meter puts the real one in.
        client = OpenAI(api_token="none", api_base=url, presence_penalty=0)
        pandasai.config.set({"llm": client, "max_retries": MAX_STEPS - 1, "save_logs": False})
        tables = [pandasai.DataFrame(frame, _table_name=name) for name, frame in variables.items()]
        self.agent = pandasai.Agent(tables)
        self.variables = variables

    def ask(self, question: str) -> Any:
        response = self.agent.follow_up(question)
        if response.type == "error":
            raise RuntimeError(response.error)
        if response.type == "dataframe":
            names = [*self.variables, *filter(str.isidentifier, question.strip(".?").split())]
            self.variables = dict.fromkeys(names, response.value)
        return response.value
