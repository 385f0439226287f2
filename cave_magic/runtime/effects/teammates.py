"""Calls on an agent that is held in a variable. Its own steps are judged as it takes them."""

import ast

from cave_magic.runtime.effects.catalogue import TEAMMATE_METHODS, words
from cave_magic.runtime.effects.library import Library
from cave_magic.runtime.effects.values import NOBODY, NONE, UNOWNED, Arguments, Ref, Value, one

_PLAIN_OPTIONS = words("question returns into only max_steps timeout")
"""The other options of a run choose where data goes, or are code that no step shows."""


class Teammates(Library):
    _lent = NOBODY

    def teammate_method(self, ref: Ref, name: str, arguments: Arguments, node: ast.AST) -> Value:
        if name not in TEAMMATE_METHODS:
            self.found.dynamic(node, None)
        elif name == "run" and (
            arguments.open_keywords or set(arguments.keywords) - _PLAIN_OPTIONS
        ):
            self.found.flag(None, node)
        given = self.closure(arguments.values)
        self._lent = self._lent.union(*(part.owners for part in given))
        if name == "inject":
            return NONE
        # It may share this namespace or have been given a part of it. Undo cannot reach its own.
        its_own = {f"{UNOWNED}a value in {owner.removeprefix(UNOWNED)}" for owner in ref.same}
        anyone = self._lent | self.found.variables() | its_own
        alias = Ref("opaque", anyone, anyone, anyone, anyone, frozenset((ref.live,)))
        if name == "retrieve":
            return one(alias)
        self.undefined = one(alias)
        return one(alias._replace(path="result"))
