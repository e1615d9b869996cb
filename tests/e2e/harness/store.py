"""tests/programs/store, whose heap has known answers, on either runtime."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any, ContextManager, Iterator

import mono
from dotnet import Runtime

from .commands import clrpeek, clrpeek_json
from .heaps import IDLE_COMPILER
from .monos import start_mono
from .target import Target, start


def start_store(runtime: Runtime | mono.Mono) -> ContextManager[Target]:
    if isinstance(runtime, mono.Mono):
        return start_mono("store", runtime)
    return start("store", runtime, env=IDLE_COMPILER)


@contextlib.contextmanager
def store_core(runtime: Runtime | mono.Mono) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as folder:
        core = Path(folder, "core")
        with start_store(runtime) as target:
            clrpeek("dump", target, "-o", core)
        yield core


def rows(target: object, sql: str, *options: object, **settings: Any) -> Any:
    return clrpeek_json("query", target, sql, *options, **settings)["rows"]
