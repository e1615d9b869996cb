"""The Mono runtimes that the tests inspect, and the programs that run on them.

A program is a folder of tests/programs/mono, which is compiled with its `common` folder:

FOLDER/*.cs         the program, FOLDER.exe
FOLDER/NAME/*.cs    a library that the program refers to, NAME.dll
FOLDER/NAME.c       a native library with DWARF, libNAME.so
csc.rsp             more compiler options for the assembly in its folder

One build runs on every Mono, and on .NET too if it uses nothing that .NET lacks.
"""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

import cache
import cpus
import csharp
import dotnet
import sysroot

PROGRAMS = csharp.PROGRAMS / "mono"
COMMON = PROGRAMS / "common"
HOST = PROGRAMS / "host.c"
CONDA_VERSION = "6.12.0.199"
FRAMEWORK = Path("/usr/lib/mono/4.5")
LIBRARY = "libmonosgen-2.0.so.1"


def _conda_prefix() -> Path:
    prefix = cache.conda_environment("mono-6.12", f"mono={CONDA_VERSION}")
    if not prefix:
        raise cache.SetupError("Mono 6.12 comes from conda-forge: install micromamba")
    return prefix


def _strip(prefix: Path, out: Path) -> None:
    # Mono finds its class libraries and configuration from where its program lies.
    for name in ("lib", "etc"):
        (out / name).symlink_to(prefix / name)
    (out / "bin").mkdir()
    cache.run("strip", "-o", out / "bin/mono-sgen", prefix / "bin/mono-sgen")
    cache.run("strip", "-o", out / LIBRARY, prefix / "lib" / LIBRARY)


@dataclass(frozen=True)
class Mono:
    version: str
    # "sgen" and "boehm" are the stripped programs, "embedded" is the stripped libmonosgen in a C
    # host, and "symbols" is mono-sgen as conda-forge ships it.
    form: str = "sgen"
    cpu: cpus.Cpu = cpus.HOST

    def __str__(self) -> str:
        return f"{self.version}-{self.form}"

    @property
    def exists(self) -> bool:
        """conda-forge's Mono and Debian's Boehm are built only for x86-64."""
        return self.cpu == cpus.X86_64 or self.version == "6.8" and self.form != "boehm"

    @property
    def prefix(self) -> Path:
        """Holds bin, lib and include, as they were installed."""
        return sysroot.of(self.cpu) / "usr" if self.version == "6.8" else _conda_prefix()

    @property
    def _stripped(self) -> Path:
        return cache.entry(f"mono/{self.version}", functools.partial(_strip, self.prefix))

    @property
    def library(self) -> Path:
        """The stripped libmonosgen."""
        return (self.prefix / "lib" if self.version == "6.8" else self._stripped) / LIBRARY

    def _build_host(self, out: Path) -> None:
        cache.run(self.cpu.tool("gcc"), f"--sysroot={sysroot.of(self.cpu)}", "-g", "-O2", "-Wall",
                  "-Wextra", "-Werror", "-fno-optimize-sibling-calls",
                  "-isystem", self.prefix / "include/mono-2.0", f'-DPREFIX="{self.prefix}"',
                  HOST, self.library, f"-Wl,-rpath,{self.library.parent}",
                  "-o", out / "host")

    @functools.cached_property
    def program(self) -> Path:
        if self.form == "embedded":
            digest = csharp.fingerprint([HOST, sysroot.PACKAGES])
            name = f"{self.cpu}/mono/host-{self.version}-{digest}"
            return cache.entry(name, self._build_host) / "host"
        if self.form == "boehm":
            return self.prefix / "bin/mono-boehm"
        as_installed = self.version == "6.8" or self.form == "symbols"
        return (self.prefix if as_installed else self._stripped) / "bin/mono-sgen"

    def command(self, assembly: Path, *arguments: object, options: Sequence[str] = ()) -> list[str]:
        """`options` are the runtime's. The C host takes only --debug and the JIT's own."""
        return [str(word) for word in (self.program, *options, assembly, *arguments)]


DEBIAN = Mono("6.8")
CONDA = Mono("6.12")
BOEHM = Mono("6.8", "boehm")
WITH_SYMBOLS = Mono("6.12", "symbols")
VERSIONS = [each for each in (DEBIAN, CONDA) if each.exists]
SGEN = [*VERSIONS, *(Mono(each.version, "embedded") for each in VERSIONS)]
ALL = [each for each in (*SGEN, BOEHM) if each.exists]


def test_programs() -> list[Path]:
    return sorted(folder for folder in PROGRAMS.iterdir()
                  if folder != COMMON and any(folder.glob("*.cs")))


def _compiler(symbols: str) -> list[str | Path]:
    if symbols == "mdb":
        return ["mcs", "-debug"]
    framework = (FRAMEWORK / f"{name}.dll" for name in ("mscorlib", "System", "System.Core"))
    return [dotnet.sdk().host, dotnet.sdk().csc, "-nologo", "-noconfig", "-nostdlib",
            "-deterministic", "-debug:portable", *(f"-r:{path}" for path in framework)]


def _build(folder: Path, shared: list[Path], symbols: str, cpu: cpus.Cpu, out: Path) -> None:
    references: list[Path] = []

    def compile_folder(source: Path, kind: str, more: list[Path]) -> Path:
        assembly = out / f"{source.name}.{'exe' if kind == 'exe' else 'dll'}"
        cache.run(*_compiler(symbols), "-unsafe", "-optimize", "-warnaserror", f"-target:{kind}",
                  f"-pathmap:{cache.CHECKOUT}={csharp.SOURCE_ROOT}", f"-out:{assembly}",
                  *(f"-r:{path}" for path in references),
                  *(f"@{path}" for path in source.glob("csc.rsp")),
                  *sorted(source.glob("*.cs")), *more)
        return assembly

    for library in sorted({source.parent for source in folder.glob("*/*.cs")}):
        references.append(compile_folder(library, "library", []))
    for source in folder.glob("*.c"):
        csharp.compile_native(source, out, cpu)
    compile_folder(folder, "exe", shared).with_suffix(".runtimeconfig.json").write_text(json.dumps(
        {"runtimeOptions": {"rollForward": "Major",
                            "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
                            "configProperties": {"System.Globalization.Invariant": True}}}))


@functools.cache
def build(folder: Path, symbols: str = "mdb", cpu: cpus.Cpu = cpus.HOST) -> Path:
    """Returns the program's main assembly: from mcs with an "mdb", or csc with a portable "pdb"."""
    shared = sorted(COMMON.glob("*.cs")) if folder.parent == PROGRAMS else []
    digest = csharp.fingerprint([Path(__file__).resolve(), *shared, *sorted(folder.rglob("*"))])
    fill = functools.partial(_build, folder, shared, symbols, cpu)
    return cache.entry(f"{cpu}/mono/{folder.name}-{symbols}-{digest}", fill) / f"{folder.name}.exe"
