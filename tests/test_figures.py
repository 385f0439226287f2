"""What steps draw, and whose figure it is when agents and the user draw at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

from cave_magic.protocols import Traits
from cave_magic.runtime import easel
from tests.support import answer, last_turn, scripted, step

matplotlib.use("agg")
PATIENCE = 60


@pytest.fixture(autouse=True)
def no_open_figure():
    plt.close("all")
    yield
    plt.close("all")


def seeing(*replies, **variables):
    return scripted({"plt": plt, **variables}, *replies, traits=Traits(sees_images=True))[0]


def points(figure):
    return [line.get_ydata()[0] for axes in figure.axes for line in axes.lines]


def open_points():
    return sorted(points(plt.figure(number)) for number in plt.get_fignums())


@contextmanager
def half_way(code):
    """An agent on another thread, whose step stays at `pause()` until the block ends."""
    there, go_on, results = threading.Event(), threading.Event(), []
    agent = seeing(answer(code), "No.", pause=lambda: (there.set(), go_on.wait(PATIENCE)))
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(agent.run, "Go")
        try:
            assert there.wait(PATIENCE)
            yield results
        finally:
            go_on.set()
        results.append(run.result().steps[0].outcome)


@pytest.mark.parametrize("sees", [True, False])
def test_the_model_is_told_of_a_figure_and_shown_it_if_it_can_see(sees):
    plots = [step("s.plot()"), answer("s.plot()")]
    agent, model = scripted({"s": pd.Series([1, 2])}, *plots, traits=Traits(sees_images=sees))
    result = agent.run("Plot")
    assert "Figures shown: 1" in last_turn(model)
    assert len(model.requests[-1].messages[-1].images) == sees
    assert len(result.value.lines) == 1


def test_the_model_is_told_of_a_plot_on_a_figure_that_was_open():
    series = pd.Series([1, 2])
    series.plot()
    agent, model = scripted({"s": series}, step("s.sum()"), step("s.plot()"), "Done.")
    agent.run("Plot")
    assert "Figures" not in model.requests[1].messages[-1].text
    assert "Figures shown: 1" in last_turn(model)


@pytest.mark.parametrize("ending", ["7", "1 / 0", "plt.close('all')"])
def test_a_step_neither_shows_nor_closes_what_the_user_draws_meanwhile(ending):
    with half_way(f"pause()\n{ending}") as outcomes:
        plt.plot([1])
    assert (outcomes[0].figures, outcomes[0].images) == (0, ())
    assert open_points() == [[1]]


def test_the_user_and_a_step_each_keep_their_current_figure():
    with half_way("plt.plot([1])\npause()\nplt.plot([2])\nplt.gcf()") as outcomes:
        plt.plot([3])
    plt.plot([4])
    assert points(outcomes[0].value) == [1, 2] and len(outcomes[0].images) == 1
    assert open_points() == [[1, 2], [3, 4]]


def test_a_step_that_draws_nothing_does_not_wait_for_one_that_does():
    with half_way("plt.plot([1])\npause()\nplt.gcf()") as outcomes:
        steps = seeing(step("1 / 0"), answer("7")).run("Go").steps
    assert [each.outcome.images for each in steps] == [(), ()]
    assert points(outcomes[0].value) == [1] and open_points() == [[1]]


@pytest.mark.parametrize("start", ["", "plt.figure(1)", "plt.close('all')"])
def test_an_agent_does_not_get_at_the_figure_that_another_left_open(start):
    seeing(answer("plt.plot([1])")).run("Go")
    result = seeing(answer(f"{start}\nplt.plot([2])\nplt.gcf()")).run("Go")
    assert points(result.value) == [2] and open_points() == [[1], [2]]


def test_stop_ends_the_wait_for_another_agents_drawing(monkeypatch):
    agent = seeing(answer("ran.append(plt.plot([2]))"), ran=[])
    wait = easel.Easel._wait

    def stopped(self, hold):
        agent.stop()
        wait(self, hold)

    monkeypatch.setattr(easel, "_SECONDS_TO_WAIT", 10 * PATIENCE)
    with half_way("plt.plot([1])\npause()[1]") as outcomes:
        monkeypatch.setattr(easel.Easel, "_wait", stopped)
        assert agent.run("Go").stop_reason == "interrupted"
    assert outcomes[0].value is True and open_points() == [[1]] and agent.retrieve("ran") == []


@pytest.mark.parametrize("call", ["helper.run('Go')", "pool.submit(helper.run, 'Go').result()"])
def test_a_step_and_its_sub_agent_both_draw(call, monkeypatch):
    monkeypatch.setattr(easel, "_SECONDS_TO_WAIT", 10 * PATIENCE)
    helper = seeing(answer("plt.plot([2])"))
    code = f"plt.plot([1])\n{call}\nplt.plot([3])\nplt.gcf()"
    with ThreadPoolExecutor(1) as pool:
        result = seeing(answer(code), helper=helper, pool=pool).run("Go")
    assert points(result.value) == [1, 3] and len(result.steps[0].outcome.images) == 1
    assert open_points() == [[1, 3], [2]]
