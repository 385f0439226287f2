"""Looks at real objects without running their code, and at a cost that their size does not set."""

import ast
import inspect
import linecache
import sys
import types
from collections import OrderedDict, defaultdict, deque
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from cave_magic.privacy.peek import MAPPINGS, signature_of
from cave_magic.protocols import Teammate
from cave_magic.runtime.effects import catalogue, engine_names
from cave_magic.runtime.effects.values import (
    FALSE,
    NOBODY,
    NONE,
    TRUE,
    UNOWNED,
    Kind,
    Live,
    Names,
    Query,
    Ref,
)

MISSING = object()
SAMPLE = 24
_LONGEST_TEXT = 10_000
_SHARED_GENERATORS = {"random": "random._inst", "numpy.random": "numpy.random.mtrand._rand"}
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def is_a(target: object, *classes: type) -> bool:
    """`isinstance` asks the object for `__class__`, which may be a property."""
    return any(base is cls for base in bases(type(target)) for cls in classes)


def bases(cls: type) -> tuple[type, ...]:
    found: tuple[type, ...] = vars(type)["__mro__"].__get__(cls)
    return found


def class_name(cls: type) -> str:
    module, name = (vars(type)[key].__get__(cls) for key in ("__module__", "__qualname__"))
    return catalogue.public(f"{module}.{name}")


def member(cls: type, name: str) -> tuple[type | None, Any]:
    """The class that defines an attribute, and the attribute."""
    for base in bases(cls):
        members = vars(type)["__dict__"].__get__(base)
        if name in members:
            return base, members[name]
    return None, MISSING


def attributes(target: object) -> dict[str, Any]:
    _, descriptor = member(type(target), "__dict__")
    if is_a(descriptor, types.GetSetDescriptorType, types.MemberDescriptorType):
        found = descriptor.__get__(target)
        return found if type(found) is dict else {}
    return {}


def dotted_name(target: Any) -> str:
    """Where a module, class or function says that it is from. Empty for anything else."""
    if is_a(target, types.ModuleType):
        return catalogue.public(attributes(target).get("__name__", "?"))
    if is_a(target, type):
        return class_name(target)
    if is_a(target, types.MethodDescriptorType, types.WrapperDescriptorType):
        return f"{class_name(target.__objclass__)}.{target.__name__}"
    if class_name(type(target)) in catalogue.FUNCTION_TYPES or _is_cython(target):
        package = class_name(type(target)).partition(".")[0]
        module = getattr(target, "__module__", None) or ("numpy" if package == "numpy" else "?")
        return catalogue.public(f"{module}.{getattr(target, '__qualname__', target.__name__)}")
    return ""


def _is_cython(target: object) -> bool:
    return class_name(type(target)).endswith(".cython_function_or_method")


def resolve(path: str) -> object:
    """The object at a dotted name, among the modules that are already imported."""
    first, *rest = path.split(".")
    target: object = sys.modules.get(first, MISSING)
    for name in rest:
        if target is not MISSING:
            target = inspect.getattr_static(target, name, MISSING)
    return target


def parameters(path: str) -> list[str]:
    """The names that a library's function gives its positional arguments, where they are known."""
    plain: Any = resolve(path.replace("numpy.ma.", "numpy."))
    if class_name(type(plain)) == "numpy.ufunc":
        return ["x"] * plain.nin + ["out"] * plain.nout
    target: Any = resolve(path)
    try:
        found = signature_of(target).parameters.values()
    except TypeError, ValueError:
        return []
    return [each.name for each in found if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _is_installed(filename: str) -> bool:
    standard = (inspect.__file__.removesuffix("inspect.py"), "<frozen")
    return filename.startswith(standard) or "-packages" in filename


def is_users(target: Any) -> bool:
    """Whether a function or class is the user's own, and not an installed library's."""
    if is_a(target, types.FunctionType):
        module = target.__globals__.get("__name__") or "__main__"
        return not (_is_installed(target.__code__.co_filename) or catalogue.is_known(module))
    if not is_a(target, type):
        return False
    module = str(vars(type)["__module__"].__get__(target))
    package = module.partition(".")[0]
    if package == "__main__":
        return True
    if package == "builtins":
        return bool(vars(type)["__flags__"].__get__(target) & 1 << 9)  # made by `class`
    if package in sys.stdlib_module_names or catalogue.is_known(package):
        return False
    return not _is_installed(attributes(sys.modules.get(package)).get("__file__") or "")


def describe(target: Any, owners: Names) -> Ref:
    """A real object, which belongs to the variables `owners`."""
    cls = type(target)
    if target is None or cls is bool:
        return next(iter(NONE if target is None else TRUE if target else FALSE))
    if cls is str:
        return Ref("scalar", const=target if len(target) < _LONGEST_TEXT else None)
    if cls is int or cls is float:
        return Ref("number")
    live, boxes = Live(target), frozenset[object]((id(target),))
    if cls is types.MethodType or cls is types.BuiltinMethodType:
        holder = target.__self__
        for module, generator in _SHARED_GENERATORS.items():
            if holder is resolve(generator):
                return Ref("named", live=live, path=f"{module}.{target.__name__}")
        if holder is not None and not is_a(holder, types.ModuleType):
            receiver = describe(holder, owners)
            followed = cls is types.MethodType and receiver.kind != "teammate"
            if followed and is_users(target.__func__):
                return describe(target.__func__, owners)._replace(receiver=receiver)
            return Ref("opaque", path=target.__name__, receiver=receiver)
    if class_name(cls) == "builtins.lazy_import":
        # Only its repr says what it stands for, and "a.b" may mean either a or a.b.
        path = repr(target).split("'")[1]
        return Ref("foreign", owners, live=live) if "." in path else Ref("named", path=path)
    if is_users(target):
        kind: Kind = "function" if cls is types.FunctionType else "class"
        return Ref(kind, live=live, boxes=boxes, path=dotted_name(target))
    if path := dotted_name(target):
        return Ref("named", live=live, path=path)
    if query := _query(cls):
        return Ref("lazy", owners, live=live, query=query)
    kind = _kind(target)
    if kind in ("number", "scalar"):
        return Ref(kind)
    if kind == "array" and target.dtype == object and _holds_only_axes(target):
        return Ref("figure")
    if kind == "figure":
        return Ref(kind, live=live)
    if kind == "teammate":
        return Ref(kind, frozenset(UNOWNED + o.removeprefix(UNOWNED) for o in owners), live=live)
    if kind == "array" and _is_mapped(target):
        owners |= {f"{UNOWNED}the file behind {name}" for name in owners}
    plain = kind in ("table", "frame", "array") and not object_arrays(target)
    through = owners if kind == "array" else NOBODY
    return Ref(kind, owners, through, owners, NOBODY if plain else owners, boxes, live)


def _short_names(cls: type) -> list[str]:
    """A class and its bases, each by its package and its own name."""
    paths = (class_name(base).split(".") for base in bases(cls))
    return [f"{parts[0]}.{parts[-1]}" for parts in paths]


def _query(cls: type) -> Query | None:
    found = filter(None, map(engine_names.CLASSES.get, _short_names(cls)))
    return None if is_users(cls) else next(found, None)


def _kind(target: object) -> Kind:
    cls = type(target)
    if is_a(target, Teammate):
        return "teammate"
    if is_users(cls):
        return "instance"
    name = class_name(cls)
    if member(cls, "__next__")[0] and not catalogue.outside_kind(name):
        return "stream"
    for short in _short_names(cls):
        if kind := catalogue.KINDS.get(short):
            return kind
    if not catalogue.is_known(name) or catalogue.outside_kind(name):
        return "foreign"
    return "figure" if name.startswith(("matplotlib.", "seaborn.", "mpl_toolkits.")) else "object"


def _holds_only_axes(array: Any) -> bool:
    cells, _ = sample(array)
    return bool(cells) and all(_kind(cell) == "figure" for cell in cells)


def _is_mapped(array: Any) -> bool:
    while class_name(type(array)) in ("numpy.ndarray", "numpy.memmap"):
        array = array.base
    return class_name(type(array)) == "mmap.mmap"


def object_arrays(target: Any) -> list[Any]:
    """The arrays of Python objects in a frame or array. `[None]` if it cannot be told."""
    package = class_name(type(target)).partition(".")[0]
    if package == "polars":
        dtypes = getattr(target, "dtypes", ()) if type(target).__name__ == "DataFrame" else ()
        dtypes = [target.dtype] if type(target).__name__ == "Series" else dtypes
        return [None] if any(dtype.is_object() for dtype in dtypes) else []
    if package == "numpy":
        return [target] if target.dtype.hasobject else []
    manager = attributes(target).get("_mgr")
    if manager is None:
        return [None]
    return [block.values for block in manager.blocks if block.is_object]


def fills_itself(ref: Ref) -> bool:
    """Whether looking a key up may add it."""
    return ref.live is not None and is_a(ref.live.target, defaultdict)


def column_is_plain(table: Any, label: str) -> bool | None:
    """Whether a pandas column is free of Python objects. None if there is no such column."""
    manager = attributes(table).get("_mgr")
    if manager is None or manager.ndim != 2 or label not in manager.items:
        return None
    position = manager.items.get_loc(label)
    return type(position) is int and not manager.blocks[manager.blknos[position]].is_object


def sample(target: Any) -> tuple[list[object], bool]:
    """Some of the objects that `target` holds, and whether they are all of them."""
    name = class_name(type(target))
    if name == "functools.partial":
        return [target.func, *target.args, *target.keywords.values()], True
    if name.startswith(("sklearn.", "numpy.vectorize", "functools.", "types.SimpleNamespace")):
        fields = attributes(target)
        factory = [held for key, held in fields.items() if not key.startswith("_")]
        return [*factory, fields.get("__wrapped__")], True
    if is_a(target, *MAPPINGS):
        extra = [target.default_factory] if name == "collections.defaultdict" else []
        base: Any = next(base for base in (OrderedDict, *MAPPINGS) if is_a(target, base))
        held = chain(islice(base.values(target), SAMPLE), islice(base.keys(target), SAMPLE), extra)
        return list(held), base.__len__(target) <= SAMPLE
    sequences: tuple[Any, ...] = (list, tuple, set, frozenset, deque)
    for base in sequences:
        if is_a(target, base):
            return list(islice(base.__iter__(target), SAMPLE)), base.__len__(target) <= SAMPLE
    if _kind(target) in ("table", "frame", "array"):
        arrays = [array for array in object_arrays(target) if array is not None and array.size]
        step = [(array, max(1, array.size // SAMPLE)) for array in arrays[:SAMPLE]]
        cells = (cell for array, stride in step for cell in array.flat[::stride])
        return list(
            {id(type(cell)): cell for cell in cells if type(cell) is not str}.values()
        ), False
    return [], False


def definitions(function: types.FunctionType) -> list[Definition]:
    """A function's syntax. Lambdas on one line cannot be told apart, so there may be several."""
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename))
    found = _index(source).get((code.co_name, code.co_firstlineno), [])
    # The file may have been edited since the function was made.
    needed = {part for name in code.co_names for part in name.split(".") if "__" not in part}
    return [node for node in found if needed <= _words(node)]


@lru_cache(maxsize=64)
def _index(source: str) -> dict[tuple[str, int], list[Definition]]:
    found: dict[tuple[str, int], list[Definition]] = {}
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            line = min(part.lineno for part in (node, *node.decorator_list))
            found.setdefault((node.name, line), []).append(node)
    return found


@lru_cache(maxsize=256)
def _words(node: ast.AST) -> set[str]:
    fields = (value for part in ast.walk(node) for _, value in ast.iter_fields(part))
    words = {word for value in fields if isinstance(value, str) for word in value.split(".")}
    return words | {"AssertionError"}


def pandas_copies_on_write() -> bool:
    return (
        not attributes(sys.modules.get("pandas")).get("__version__", "3").startswith(("1.", "2."))
    )
