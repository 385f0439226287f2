"""The matplotlib figures that steps draw."""

import base64
import io
import sys
from collections.abc import Callable
from typing import Any

from cave_magic.messages import Image

REGISTRY = "matplotlib._pylab_helpers"


def open_figures() -> list[Any]:
    helpers = sys.modules.get(REGISTRY)
    managers = helpers.Gcf.get_all_fig_managers() if helpers else []
    return [manager.canvas.figure for manager in managers]


def sizes(figures: list[Any]) -> dict[Any, int]:
    """How much is drawn on each."""
    return {each: sum(len(axes.get_children()) for axes in each.axes) for each in figures}


def flush_inline(flush: Callable[[], None], figures: list[Any]) -> None:
    """The inline backend has one flag for "there is something to show", which any cell resets."""
    if figures:
        show = sys.modules[flush.__module__].show
        pending = show._draw_called
        show._draw_called = pending or sys.modules["matplotlib"].is_interactive()
        try:
            flush()
        finally:
            show._draw_called |= pending


def close(figures: list[Any]) -> None:
    for figure in figures:
        sys.modules["matplotlib.pyplot"].close(figure)


def render(figure: Any) -> Image:
    png = io.BytesIO()
    figure.savefig(png, format="png", bbox_inches="tight")
    return Image("image/png", base64.b64encode(png.getvalue()).decode())


def wording(figures: list[Any]) -> str:
    """Every title, label and legend entry."""
    text = getattr(sys.modules.get("matplotlib.text"), "Text", ())
    return "\n".join(each.get_text() for figure in figures for each in figure.findobj(text))


def is_drawing(value: Any, depth: int = 3) -> bool:
    """Whether a value is what a plotting call returns, whose repr nobody wants to read."""
    kind = type(value)
    if kind.__module__.startswith(("matplotlib.", "seaborn.axisgrid", "seaborn.matrix")):
        return True
    if kind in (list, tuple) or (kind.__name__ == "ndarray" and value.ndim):
        return depth > 0 and len(value) > 0 and is_drawing(value[-1], depth - 1)
    return False
