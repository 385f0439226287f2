"""The embedded model: installed if need be, then served by an engine on loopback."""

import platform
from collections.abc import Generator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from cave_magic.errors import ProviderError
from cave_magic.events import ModelEvent, Notice, Progress, Retrying
from cave_magic.messages import Request
from cave_magic.protocols import Traits
from cave_magic.providers.address import THIS_MACHINE
from cave_magic.providers.compatible import CompatibleModel
from cave_magic.providers.local import catalog
from cave_magic.providers.local.child import Child
from cave_magic.providers.local.engine import Engine, engine_for
from cave_magic.providers.remote import Options

ALTERNATIVES = "Name another model with -m, such as local:FILE.gguf, ollama:ID or anthropic:ID."


class _EngineClient(CompatibleModel):
    address_remedy = "Ask again to restart the local engine."

    def __init__(self, engine: Engine, source: str, options: Options) -> None:
        super().__init__(Path(source).name, engine.url, options)
        self._engine_key = engine.key

    @property
    def destination(self) -> str:
        return THIS_MACHINE

    def _key(self) -> str:
        return self._engine_key

    def _is_steadied(self, traits: Traits) -> bool:
        return True


class LocalModel:
    destination = THIS_MACHINE

    def __init__(self, sources: tuple[str, ...], options: Options) -> None:
        self._sources = sources
        self._options = options
        self._running: tuple[Engine, _EngineClient] | None = None
        self._settle()

    @property
    def name(self) -> str:
        return f"local:{self._sources[0]}" if len(self._sources) == 1 else "local"

    def prepare(self) -> Generator[Notice | Progress, None, Traits]:
        if self._running is None or not self._running[0].alive:
            _require_engine()
            path = self._settle() or (yield from self._install())
            yield Notice(f"Starting {_describe(self._sources[0], path)} on this machine.")
            engine = engine_for(path)
            self._running = engine, _EngineClient(engine, self._sources[0], self._options)
        return (yield from self._running[1].prepare())

    def stream(self, request: Request) -> Generator[ModelEvent]:
        for _ in self.prepare():
            pass
        assert self._running
        engine, client = self._running
        with closing(client.stream(request)) as events:
            for event in events:
                if isinstance(event, Retrying) and not engine.alive:
                    raise ProviderError(
                        f"The local engine stopped ({engine.child.last_words()}), perhaps for "
                        "lack of memory. Your variables are safe.\nAsk again to restart it."
                    )
                yield event

    def check(self) -> str:
        _require_engine()
        if not (path := self._settle()):
            names = ", or else ".join(self._sources)
            return f"Not installed yet. Your first question installs {names}."
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ProviderError(f"{path} is not a GGUF file. {ALTERNATIVES}")
        return f"{_describe(self._sources[0], path)} is installed, and runs on this machine."

    def _settle(self) -> Path | None:
        """The file of the first source that is installed, which is this model from then on."""
        for source in self._sources:
            if path := catalog.installed(source):
                self._sources = (source,)
                return path
        return None

    def _install(self) -> Generator[Notice | Progress, None, Path]:
        child = Child("install", *self._sources)
        failures = []
        try:
            for report in child.reports():
                if "failed" in report:
                    failures.append(f"{report['failed']}: {report['cause']}")
                    if report["failed"] != self._sources[-1]:
                        yield Notice(f"Cannot get {report['failed']}. Trying the next model.")
                elif "notice" in report:
                    yield Notice(report["notice"])
                else:
                    yield Progress(**report)
        finally:
            child.release()
        if path := self._settle():
            return path
        cause = failures[-1] if len(failures) == len(self._sources) else f"it: {child.last_words()}"
        raise ProviderError(f"Cannot install {cause}.\n{ALTERNATIVES}")


def _describe(source: str, path: Path) -> str:
    name = Path(source).name if Path(source).is_absolute() else source
    return f"{name} ({catalog.gigabytes(path.stat().st_size)})"


def _require_engine() -> None:
    if find_spec("xllamacpp") is None:
        raise ProviderError(
            "The local engine, xllamacpp, is not installed; it may have no build for "
            f"{platform.system()} on {platform.machine()}.\n"
            "Try `pip install xllamacpp`, or name another model with -m, such as ollama:ID."
        )
