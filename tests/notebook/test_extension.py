"""Loading and unloading, each time in a new IPython."""

import os
import subprocess
import sys
from pathlib import Path


def ipython(tmp_path, script):
    (path := tmp_path / "script.ipy").write_text(script)
    command = [sys.executable, "-m", "IPython", "--no-banner", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_loading_imports_nothing_heavy_and_unloading_leaves_nothing(tmp_path):
    script = """
import sys
shell = get_ipython()
def census():
    magics = shell.magics_manager
    return repr([
        shell.events.callbacks, shell.input_transformers_cleanup, shell.Completer.custom_matchers,
        [each for each in shell.configurables if "cave" in type(each).__module__],
        ["cave" in table for table in (*magics.magics.values(), vars(magics.user_magics))],
        sorted(set(shell.user_ns) - {"before", "modules", "loaded"}), sys.stdout,
    ])
before, modules = census(), set(sys.modules)
%load_ext cave_magic
loaded = {name for name in set(sys.modules) - modules if not name.startswith("IPython")}
assert loaded <= {"cave_magic", "cave_magic.errors", "cave_magic.notebook", "cave_magic.settings",
                  "cave_magic.notebook.extension"}, loaded
%load_ext cave_magic
sys.modules["cave_magic"].load_ipython_extension(shell)
%reload_ext cave_magic
sys.modules["cave_magic"].current().settings.model = sys.modules["cave_magic"].ScriptedModel("Hi.")
shell.run_cell_magic("cave", "-y", "q")
%unload_ext cave_magic
assert census() == before, (census(), before)
"""
    assert "Hi." in ipython(tmp_path, script)


def test_settings_come_from_the_config_file_and_from_config(tmp_path):
    profile = Path(os.environ["IPYTHONDIR"]) / "profile_default"
    profile.mkdir(parents=True)
    (profile / "ipython_config.py").write_text(
        "c.InteractiveShellApp.extensions = ['cave_magic']\nc.Cave.model = 'ollama:from-file'"
    )
    shown = ipython(tmp_path, "%cave\n%config Cave.model = 'ollama:from-magic'\n%cave")
    assert shown.index("ollama:from-file") < shown.index("ollama:from-magic")
