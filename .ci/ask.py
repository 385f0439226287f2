"""One question through an installed cave_magic, which also needs the data files that it ships."""

from importlib.resources import files

from IPython.core.interactiveshell import InteractiveShell

import cave_magic

assert "site-packages" in cave_magic.__file__, cave_magic.__file__
for name in ("semantic/coach/recipes.toml", "runtime/effects/methods.txt"):
    assert files("cave_magic").joinpath(name).is_file(), name
assert any(file.name.endswith(".js") for file in files("cave_magic.notebook.static").iterdir())

shell = InteractiveShell.instance()
shell.run_cell("%load_ext cave_magic\nprices = [3, 4]").raise_error()
cave_magic.current().settings.model = cave_magic.ScriptedModel("```python answer\nsum(prices)\n```")
shell.run_cell("%%cave -y --fresh --into total\nWhat is the total?").raise_error()
assert shell.user_ns["total"] == 7
