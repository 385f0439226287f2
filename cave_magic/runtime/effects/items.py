"""Iterating, indexing, and setting items and attributes."""

import ast

from cave_magic.runtime.effects import catalogue, live
from cave_magic.runtime.effects.access import Access
from cave_magic.runtime.effects.findings import Use
from cave_magic.runtime.effects.values import (
    FRAMES,
    IMMUTABLE,
    NOBODY,
    NONE,
    NOTHING,
    OPAQUE,
    Arguments,
    Ref,
    Value,
    one,
    texts,
    union,
)

ITERATION = ("__iter__", "__next__", "__aiter__", "__anext__", "__getitem__")


class Items(Access):
    def elements(self, value: Value, node: ast.AST) -> Value:
        """What iterating may give."""
        self.spend(len(value))
        given = self.special(value, ITERATION, node)
        inner = union(self._elements(ref) for ref in given)
        return given | inner | union(self._elements(ref) for ref in value)

    def _elements(self, ref: Ref) -> Value:
        if ref.kind in (*IMMUTABLE, "path", "figure", "buffer"):
            return one(Ref(ref.kind))
        if ref.kind == "named":
            return one(Ref("object"))
        if ref.kind == "container":
            return self.contents(ref)
        if ref.kind in FRAMES:
            cell = ref.derived("opaque")._replace(through=ref.cells)
            return self._cells(ref) | {cell}
        if ref.kind == "array":
            return self._cells(ref) | {ref.view()._replace(through=ref.owners)}
        kind = "object" if ref.kind in ("object", "stateful") else ref.kind
        return self.contents(ref) | {ref.part("object" if kind == "object" else "opaque")}

    def _cells(self, ref: Ref) -> Value:
        """The objects that may sit in a frame's cells. Frames put into it gave only their data."""
        held = self.closure(self.contents(ref))
        return frozenset(r for r in held if r.kind not in (*FRAMES, "array", "named", *IMMUTABLE))

    def item(self, value: Value, key: Value, node: ast.AST) -> Value:
        self.spend(len(value))
        given = self.special(value, ("__getitem__", "__missing__"), node, key)
        return given | union(self._item(ref, key) for ref in value)

    def _item(self, ref: Ref, key: Value) -> Value:
        labels = texts(key)
        masks = all(k.kind in (*FRAMES, "array", "container") and k.path != "tuple" for k in key)
        slices = all(k.path == "slice" for k in key)
        if ref.kind in FRAMES:
            pair = any(k.path == "tuple" for k in key)
            parts = union(self.stored(k) for k in key) if pair else key
            several = any(k.path == "slice" or k.kind == "container" for k in parts)
            if masks or slices:
                return one(self._column(ref, None).derived(ref.kind, copied=masks))
            if several or (ref.kind == "table" and not pair):
                return frozenset(self._column(ref, label) for label in labels or [""])
        elif ref.kind == "array" and masks:
            return one(ref.derived("array", copied=True))
        elif ref.kind == "container" and slices:
            return one(self.new("container", ("slice", ref.boxes), self.contents(ref)))
        elif ref.kind == "container" and ref.live and live.is_a(ref.live.target, dict):
            target = ref.live.target
            if live.fills_itself(ref):
                self.change(ref)
            if labels and all(dict.__contains__(target, label) for label in labels):
                found = (live.describe(dict.get(target, label), ref.same) for label in labels)
                return self.stored(ref) | {
                    r._replace(through=r.through | ref.through) for r in found
                }
        return self._elements(ref) - self.only_keys(ref) or OPAQUE

    def store(self, value: Value, slot: str | None, stored: Value, node: ast.AST) -> None:
        """Set or delete an attribute or, with no slot, an item."""
        hooks = ("__setattr__", "__delattr__") if slot else ("__setitem__", "__delitem__")
        self.special(value, hooks, node, stored)
        for ref in value:
            if slot:
                self.found.use(Use("attribute", self.names_of(ref, slot), node))
                self._run_setter(ref, slot, stored, node)
            if slot == "memory" and ref.kind == "object" and stored != NONE:
                self.found.flag("files", node)  # A pipeline's cache.
            if ref.kind == "named" and (kind := catalogue.outside_kind(ref.path)):
                self.unknown(ref.path, NOTHING, node)
                if kind == "process":
                    continue
            self.change(ref)
            self.put(ref, stored, slot)
            if ref.kind in (*FRAMES, "array"):
                cells = NOBODY.union(*(held.cells for held in stored))
                self.put(ref, one(Ref("opaque", through=cells, cells=cells)) if cells else NOTHING)

    def _run_setter(self, ref: Ref, name: str, stored: Value, node: ast.AST) -> None:
        if ref.kind != "instance":
            return
        _, member = self._live_member(ref, name)
        if type(member) is property:
            hooks = (live.describe(hook, NOBODY) for hook in (member.fset, member.fdel) if hook)
            self.call(frozenset(hooks), Arguments([one(ref), stored]), node)
        elif live.is_users(type(member)) and live.member(type(member), "__set__")[0]:
            self.unknown("", one(ref) | stored, node)
