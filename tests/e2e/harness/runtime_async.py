"""Runs a test program on .NET 11 in each form that its async methods can take there."""

import functools
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import ContextManager

import cache
import csharp
import dotnet
import publish

from .target import Target, program, start

RUNTIME = csharp.RUNTIME_ASYNC


def _precompile(runtime: dotnet.Runtime, assembly: Path, out: Path) -> None:
    cache.run(*publish.crossgen(runtime), "--out-near-input",
              "-r", runtime.framework / "*.dll", "-r", assembly.parent / "*.dll",
              *(shutil.copy(file, out) for file in assembly.parent.glob("*.dll")))
    for image in out.glob("*.ni.dll"):
        image.replace(out / image.name.replace(".ni.dll", ".dll"))
    for file in [*assembly.parent.glob("*.pdb"), *assembly.parent.glob("*.json")]:
        shutil.copy(file, out)


def ready_to_run(assembly: Path) -> Path:
    """The same program, compiled ahead of time."""
    name = f"{RUNTIME.cpu}/published/ready-to-run-{assembly.parent.name}"
    return cache.entry(name, functools.partial(_precompile, RUNTIME, assembly)) / assembly.name


@dataclass(frozen=True)
class Form:
    name: str
    runtime_async: bool = True
    precompiled: bool = False
    env: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    def start(self, name: str, *arguments: object, parked: bool = True) -> ContextManager[Target]:
        assembly = program(name, self.runtime_async)
        return start(ready_to_run(assembly) if self.precompiled else assembly, RUNTIME, *arguments,
                     env=self.env, parked=parked)


STATE_MACHINES = Form("state-machines", runtime_async=False)
UNOPTIMISED = Form("runtime-async")
OPTIMISED = Form("optimised", env={"DOTNET_TieredCompilation": "0"})
READY_TO_RUN = Form("ready-to-run", precompiled=True)
