"""What each system costs apart from its model, against an instant scripted server.

Times are medians, and include making the conversation's agent. Tokens are GPT-2's.
Every system gets the same code, in the fewest calls that its protocol allows.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from itertools import pairwise, product
from pathlib import Path
from statistics import median

from rich.console import Console
from rich.progress import track

from benchmarks import environments
from benchmarks.loopback import Scripted, prompt_text
from benchmarks.overhead_probe import LOADS, SCENES
from benchmarks.report import ratio, table

Figures = dict[str, float]
# Each figure's label and format, the peer that it is set against, and the target.
ROWS = {
    "load": ("load, CPU ms", ",.0f", "cave-agent", "%load_ext: 0.5 or less"),
    "cold": ("first question to request, ms", ",.0f", "pandasai", ""),
    "small": ("question to request, 1,000 rows, ms", ",.0f", "pandasai", ""),
    "large": ("question to request, 10 million rows, ms", ",.0f", "pandasai", "0.25 or less"),
    "answer": ("question to answer, 10 million rows, ms", ",.0f", "pandasai", ""),
    "memory": ("peak allocation, as a share of that frame", ".1%", "", "no copy"),
    "narrow": ("first request, 10 columns, tokens", ",.0f", "cave-agent", "1 or less"),
    "wide": ("first request, 10,000 columns, tokens", ",.0f", "", "under 3,000"),
    "calls": ("ten questions: calls", ".0f", "", ""),
    "tokens": ("ten questions: prompt tokens", ",.0f", "cave-agent", "0.33 or less"),
    "extends": ("ten questions: requests that extend the last", ".0%", "", "all"),
    "connections": ("ten questions: connections", ".0f", "", "1"),
}


def replies(system: str, code: str) -> list[str]:
    """How a model that knows this system's protocol would answer with an expression."""
    return {
        "cave-agent": [f"```python\nanswer = {code}\nprint(answer)\n```", "That is the answer."],
        "smolagents": [f"Thought: I will compute it.\n<code>\nfinal_answer({code})\n</code>"],
        "pandasai": [
            "```python\nrows = execute_sql_query('SELECT count(*) AS n FROM df')\n"
            "result = {'type': 'number', 'value': int(rows['n'][0])}\n```"
            if code == "len(df)"
            else "```python\ndf = execute_sql_query('SELECT * FROM df')\n"
            f"result = {{'type': 'string', 'value': str({code})}}\n```"
        ],
    }.get(system, [f"```python answer\n{code}\n```"])


def measure(system: str, count_tokens: Callable[[str], int]) -> Figures:
    codes = [code for _, _, questions in SCENES.values() for _, code in questions]
    script = [reply for code in codes for reply in replies(system, code)]
    python = environments.python_for(system)
    with tempfile.TemporaryDirectory() as folder, Scripted(lambda: script.pop(0)) as server:
        out = Path(folder, "figures.json")
        model = {"CAVE_MODEL": "compatible:scripted", "CAVE_BASE_URL": server.url}
        probe = subprocess.run(
            [python, "-m", "benchmarks.overhead_probe", system, server.url, str(out)],
            cwd=folder,
            env=environments.variables(Path(folder)) | model,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if probe.returncode or script:
            raise SystemExit(f"{system} did not follow the script:\n{probe.stdout[-3000:]}")
        probed = json.loads(out.read_text())
    sent = {
        s: [r for r in server.received if probed[s][0] <= r.time <= probed[s][1]] for s in SCENES
    }
    talk = sent["conversation"]
    histories = pairwise(request.body["messages"] for request in talk)
    return {
        "load": probed["load"] * 1000,
        **{s: (sent[s][0].time - probed[s][0]) * 1000 for s in ("cold", "small", "large")},
        "answer": (probed["large"][1] - probed["large"][0]) * 1000,
        "memory": probed["memory"],
        "narrow": count_tokens(prompt_text(sent["cold"][0].body)),
        "wide": count_tokens(prompt_text(sent["wide"][0].body)),
        "calls": len(talk),
        "tokens": sum(count_tokens(prompt_text(request.body)) for request in talk),
        "extends": sum(new[: len(old)] == old for old, new in histories) / (len(talk) - 1),
        "connections": len({request.port for request in talk}),
    }


def report(runs: dict[str, list[Figures]]) -> str:
    rows = []
    for key, (label, form, peer, target) in ROWS.items():
        figures = {system: median(run[key] for run in of) for system, of in runs.items()}
        cells = [
            f"{figure:{form}} ({ratio(figure, figures[peer])})"
            if peer in figures and system not in environments.PEERS
            else f"{figure:{form}}"
            for system, figure in figures.items()
        ]
        rows.append([label, *cells, peer if peer in figures else "", target])
    return table(["", *runs, "(Ratio to)", "Target"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead", description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=LOADS, default=[*LOADS], metavar="NAME")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained("openai-community/gpt2").compile()
    runs: dict[str, list[Figures]] = {system: [] for system in options.systems}
    # In turns, so that a busy spell falls on all alike.
    turns = list(product(range(options.repeats), runs))
    for _, system in track(turns, "Measuring", console=Console(stderr=True)):
        runs[system].append(measure(system, lambda text: len(tokenizer.encode(text).ids)))
    print(report(runs))


if __name__ == "__main__":
    main()
