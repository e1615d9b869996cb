"""Builds a folder of C# into a program, with csc alone: MSBuild would take several times as long.

FOLDER/*.cs         the program, FOLDER.dll
FOLDER/NAME/*.cs    a library that the program refers to, NAME.dll
FOLDER/NAME.c(pp)   a native library with DWARF, libNAME.so
csc.rsp             more compiler options for the assembly in its folder
program.json        optional: "major" (8), "aspnet" (false), "packages" ({name: version})

A program can also be built for .NET 11 by that release's compiler, which the SDK lacks. Its async
methods are then either state machines or, with runtime-async, left to the runtime.
"""

import functools
import hashlib
import json
import shutil
from pathlib import Path

import cache
import dotnet
from cpus import HOST, Cpu

PROGRAMS = cache.CHECKOUT / "tests/programs"
COMMON = PROGRAMS / "common"
ORACLE = cache.CHECKOUT / "tests/oracle"
# What debug information calls the checkout, so that one build serves every checkout.
SOURCE_ROOT = "/src/clrpeek"
# A compiler takes seconds to warm up, so builds share one that ends when it has been idle.
COMPILER_SERVER = ["-shared", "-keepalive:5"]
RUNTIME_ASYNC = dotnet.BY_MAJOR[11]
RUNTIME_ASYNC_COMPILER = "5.12.0"


def test_programs() -> list[Path]:
    return sorted(folder for folder in PROGRAMS.iterdir()
                  if folder != COMMON and any(folder.glob("*.cs")))


def _compiler(runtime_async: bool | None) -> list[str | Path]:
    if runtime_async is None:
        return [dotnet.sdk().csc]
    toolset = dotnet.package("Microsoft.Net.Compilers.Toolset", RUNTIME_ASYNC_COMPILER)
    features = ["-features:runtime-async=on"] if runtime_async else []
    return [toolset / "tasks/netcore/bincore/csc.dll", *features]


def _compile(compiler: list[str | Path], folder: Path, shared: list[Path], kind: str,
             references: list[Path], out: Path) -> Path:
    assembly = out / f"{folder.name}.dll"
    cache.run(dotnet.sdk().host, *compiler, *COMPILER_SERVER,
              "-nologo", "-noconfig", "-nostdlib", "-unsafe",
              "-optimize", "-deterministic", "-debug:portable", "-langversion:12", "-warnaserror",
              "-nowarn:1701,1702", f"-pathmap:{cache.CHECKOUT}={SOURCE_ROOT},{out}=/build",
              f"-target:{kind}", f"-out:{assembly}", *(f"-r:{path}" for path in references),
              *(f"@{path}" for path in folder.glob("csc.rsp")),
              *sorted(folder.glob("*.cs")), *shared)
    return assembly


def compile_native(source: Path, out: Path, cpu: Cpu) -> None:
    cache.run(cpu.tool("g++" if source.suffix == ".cpp" else "gcc"), "-shared", "-fPIC", "-g",
              "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-fno-optimize-sibling-calls",
              f"-ffile-prefix-map={cache.CHECKOUT}={SOURCE_ROOT}", source,
              "-o", out / f"lib{source.stem}.so")


def _build(folder: Path, shared: list[Path], runtime_async: bool | None, cpu: Cpu,
           out: Path) -> None:
    settings = folder / "program.json"
    options = json.loads(settings.read_text()) if settings.exists() else {}
    by_major = {each.major: each for each in [*dotnet.NEWEST, dotnet.UNSUPPORTED]}
    runtime = by_major[options.get("major", 8)] if runtime_async is None else RUNTIME_ASYNC
    compiler = _compiler(runtime_async)
    frameworks = ["Microsoft.NETCore.App"]
    if options.get("aspnet"):
        frameworks.append("Microsoft.AspNetCore.App")
    references = [path for name in frameworks for path in
                  sorted(dotnet.package(f"{name}.Ref", runtime.version).glob("ref/*/*.dll"))]
    for name, version in options.get("packages", {}).items():
        references += [Path(shutil.copy(path, out)) for path in dotnet.library(name, version)]
    for library in sorted({source.parent for source in folder.glob("*/*.cs")}):
        references.append(_compile(compiler, library, [], "library", references, out))
    for source in [*folder.glob("*.c"), *folder.glob("*.cpp")]:
        compile_native(source, out, cpu)
    assembly = _compile(compiler, folder, shared, "exe", references, out)
    assembly.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "Major",
        "frameworks": [{"name": name, "version": f"{runtime.major}.0.0"} for name in frameworks],
        "configProperties": {"System.Globalization.Invariant": True}}}))


def fingerprint(paths: list[Path]) -> str:
    """Changes when one of these files of the checkout does."""
    digest = hashlib.sha256()
    for path in paths:
        if path.is_file():
            digest.update(bytes(path.relative_to(cache.CHECKOUT)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def build(folder: Path, runtime_async: bool | None = None, cpu: Cpu = HOST) -> Path:
    """Returns the program's main assembly, building it if its sources are new to the cache.

    Given `runtime_async`, it is built for .NET 11 with that feature on or off.
    """
    shared = sorted(COMMON.glob("*.cs")) if folder.parent == PROGRAMS else []
    digest = fingerprint([Path(__file__).resolve(), *shared, *sorted(folder.rglob("*"))])
    variant = {None: "", True: "-runtime-async", False: "-state-machines"}[runtime_async]
    name = f"{cpu}/programs/{folder.name}{variant}-{digest}"
    built = cache.entry(name, functools.partial(_build, folder, shared, runtime_async, cpu))
    return built / f"{folder.name}.dll"
