"""Code that arrives in strings: query expressions, formulas, SQL and IPython's magics."""

import ast
import re
from contextlib import suppress

from cave_magic.runtime.effects.items import Items
from cave_magic.runtime.effects.values import (
    OPAQUE,
    Arguments,
    Ref,
    Scope,
    Value,
    one,
    texts,
)
from cave_magic.steps import OutsideKind

_VARIABLE = "_variable_"
_FORMULA_TERMS = re.compile(r"C|I|Q|bs|cr|cc|te|center|standardize|scale|Treatment|Sum|Poly|Diff")
_MATHS = re.compile(r"(arc)?(sin|cos|tan)[h2]?|exp|expm1|log|log1p|log10|sqrt|abs|floor|ceil")
_INSTALLS = re.compile(r"\b(pip3?|conda|mamba|micromamba|uv|apt|apt-get)\b.*\b((un)?install|add)\b")
_MAGICS: dict[str, OutsideKind] = {
    **dict.fromkeys(("pip", "conda", "mamba", "micromamba", "uv"), "install"),
    **dict.fromkeys(("bash", "sh", "sx", "system", "script"), "shell"),
    **dict.fromkeys(("writefile", "rm", "cp", "mv", "mkdir", "rmdir", "ls", "cat"), "files"),
    "cd": "process",
    "env": "process",
}


class Embedded(Items):
    def query(self, frame: Ref | None, arguments: Arguments, node: ast.AST) -> None:
        """`query` or `eval` on a frame, where `@x` is a variable, or `pandas.eval`."""
        sources = texts(arguments.get(0, "expr"))
        if sources is None or {"local_dict", "global_dict", "level"} & set(arguments.keywords):
            self.found.dynamic(node)
            return
        for source in sources:
            source = re.sub(r"@(?=[^\W\d])", _VARIABLE, re.sub(r"`[^`]*`", "column", source))
            for line in filter(None, map(str.strip, source.splitlines())):
                self._expression(line, one(frame.derived("frame")) if frame else None, node)

    def _expression(self, source: str, column: Value | None, node: ast.AST) -> None:
        try:
            statements = ast.parse(source).body
        except SyntaxError:
            self.found.dynamic(node)
            return
        scope = Scope(self.scope)
        for name in (n for s in statements for n in ast.walk(s) if isinstance(n, ast.Name)):
            if name.id.startswith(_VARIABLE):
                scope.names[name.id] = self.look_up(name.id.removeprefix(_VARIABLE))
            elif _MATHS.fullmatch(name.id):
                scope.names[name.id] = one(Ref("named", path=f"numpy.{name.id}"))
            elif column:
                scope.names[name.id] = column
        with self.inside(scope):
            self.run(statements)

    def source(self, arguments: Arguments) -> None:
        """Read what `exec` or `eval` is given, so that the rules see it too."""
        for source in texts(arguments.get(0)) or ():
            with suppress(SyntaxError, ValueError), self.inside(Scope(self.scope)):
                self.run(ast.parse(source.strip()).body)

    def formula(self, arguments: Arguments, node: ast.AST) -> None:
        """A statsmodels formula, whose terms are Python that can see the variables."""
        sources = texts(arguments.get(0, "formula"))
        if sources is None:
            self.found.dynamic(node)
        for source in sources or ():
            try:
                tree = ast.parse(re.sub(r"[~:]", "+", " ".join(source.split())), mode="eval")
            except SyntaxError:
                self.found.dynamic(node)
                continue
            scope = Scope(self.scope)
            for name in ast.walk(tree):
                if isinstance(name, ast.Name) and _FORMULA_TERMS.fullmatch(name.id):
                    scope.names[name.id] = one(Ref("named", path="numpy.array"))
            with self.inside(scope):
                self.evaluate(tree.body)

    def sql(self, text: Value, node: ast.AST) -> dict[str, Value]:
        """The variables that SQL names, for an engine that finds frames that way."""
        sources = texts(text)
        if sources is None:
            self.found.reach(node)
        spelt = re.findall(r"\w+", " ".join(sources or ()))
        bound = self.found.namespace.keys() | self.top.names.keys() | self.scope.names.keys()
        return {word: self.look_up(word) for word in spelt if word in bound}

    def magic(self, method: str, arguments: Arguments, node: ast.AST) -> Value:
        """A call on IPython's shell, which is what `!` and `%` lines turn into."""
        parts = [" ".join(texts(value) or ["{…}"]) for value in arguments.positional]
        command = " ".join(parts).strip()
        kind: OutsideKind | None
        if method in ("system", "getoutput"):
            kind, source = "install" if _INSTALLS.search(command) else "shell", f"!{command}"
        elif method in ("run_line_magic", "run_cell_magic") and parts:
            kind, source = _MAGICS.get(parts[0]), "%" * (1 + ("cell" in method)) + command
        else:
            self.found.dynamic(node)
            return OPAQUE
        if source == "%matplotlib inline":
            return OPAQUE
        if kind:
            self.found.flag(kind, source)
            self.found.reach(source)
        # IPython evaluates whatever a command has in braces.
        if kind is None or "{" in command:
            self.found.dynamic(source)
        return OPAQUE
