"""From a key to its paint in JupyterLab, as ratios: `python -m benchmarks.typing_lag`.

It needs the test extra and Chromium, and exits with 1 if a ratio of medians is over the limit.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import expect

from tests.notebook.kernel import install_kernels
from tests.notebook.lab import Lab, Site, open_site

LIMIT = 1.5
KEYS = 100
RUNS, VARIABLES, TOKENS = 100, 1_000, 5_000
# From the moment of the key, so that time spent waiting for a busy page counts.
STOPWATCH = """() => {
    window.lags = [];
    window.stopwatch ??= event => requestAnimationFrame(() => {
        const painted = new MessageChannel();
        painted.port1.onmessage = () => lags.push(performance.now() - event.timeStamp);
        painted.port2.postMessage(null);
    });
    addEventListener("keydown", stopwatch, true);
}"""
# It never ends, and has reached its full length by the time that the typing starts.
STREAMING = f"""
class Endless(cave_magic.ScriptedModel):
    def stream(self, request):
        from cave_magic.events import TextDelta
        for number in range(100 * {TOKENS}):
            yield TextDelta(f"word{{number}} " + "\\n\\n" * (number % 50 == 0))
            time.sleep(0.0005 if number < {TOKENS} else 0.01)
cave_magic.current().settings.model = Endless()"""
CROWDED = f"""
globals().update({{f"value_{{n}}": [n] * 3 for n in range({VARIABLES})}})
script(*(f"```python answer\\nmade_{{n}} = {{n}}\\n```" for n in range({RUNS})))"""


def type_in_first_cell(lab: Lab) -> list[float]:
    page = lab.page
    page.evaluate(f"{lab.NOTEBOOK}.content.scrollToItem(0)")
    lab.cells.first.locator(".cm-content").click()
    page.wait_for_timeout(2000)
    page.evaluate(STOPWATCH)
    page.keyboard.type("total = 1 " * (KEYS // 10), delay=70)
    page.wait_for_function(f"lags.length >= {KEYS}")
    lags: list[float] = page.evaluate("lags")
    return lags


def streaming(site: Site) -> tuple[list[float], list[float]]:
    with site.open("streaming.ipynb", width=1400) as lab:
        lab.command("cave:show")
        lab.do(STREAMING)
        lab.write("", "%%cave\nWrite on")
        idle = type_in_first_cell(lab)
        lab.run_all("", "%%cave\nWrite on")
        expect(lab.panel).to_contain_text(f"word{TOKENS} ")
        return idle, type_in_first_cell(lab)


def crowded(site: Site, *, extension: bool) -> list[float]:
    with site.open(f"crowded-{extension}.ipynb", extension=extension, width=1400) as lab:
        lab.do(CROWDED)
        lab.run_all("", *(f"%%cave -y\nQuestion {number}" for number in range(RUNS)))
        last = f"{lab.NOTEBOOK}.content.widgets[{RUNS}].model"
        lab.page.wait_for_function(f"{last}.executionCount", polling=1000, timeout=900_000)
        if extension:
            lab.command("cave:show")
            runs = lab.side.get_by_role("list", name="Runs").locator("li")
            expect(runs).to_have_count(RUNS)
            expect(lab.side).to_contain_text(f"value_{VARIABLES - 1}")
        return type_in_first_cell(lab)


def report(case: str, baseline: list[float], measured: list[float]) -> float:
    def summary(lags: list[float]) -> str:
        return f"median {median(lags):.0f} ms, 95th percentile {quantiles(lags, n=20)[-1]:.0f} ms"

    ratio = median(measured) / median(baseline)
    verdict = f"{'within' if ratio <= LIMIT else 'OVER'} {LIMIT}"
    print(f"{case}: {ratio:.2f}  {verdict}\n  {summary(measured)}, against {summary(baseline)}")
    return ratio


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CAVE_HOME"] = os.environ["IPYTHONDIR"] = folder
        os.environ.update(install_kernels(Path(folder), sys.executable))
        with open_site(Path(folder) / "site") as site:
            ratios = [
                report(f"A reply of {TOKENS:,} tokens, against an idle page", *streaming(site)),
                report(
                    f"{RUNS} runs and {VARIABLES:,} variables, against no extension",
                    crowded(site, extension=False),
                    crowded(site, extension=True),
                ),
            ]
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
