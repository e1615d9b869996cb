"""The .NET SDK, NuGet packages, and a private copy of each runtime that the tests run on."""

import functools
import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import cache
from cpus import HOST, Cpu

SDK_MAJOR = 10
MUXER = cache.CHECKOUT / "tests/programs/dotnet.c"
POWERSHELL_VERSION = "7.6.10"
DOTNET_DUMP_VERSION = "10.0.750501"


@dataclass(frozen=True)
class Sdk:
    host: Path
    folder: Path

    @property
    def csc(self) -> Path:
        return self.folder / "Roslyn/bincore/csc.dll"


def _sdk_of(host: Path) -> Sdk | None:
    listed = re.findall(r"^((\d+)\.\S+) \[(.*)\]$", cache.run(host, "--list-sdks"), re.MULTILINE)
    usable = [Path(base, version) for version, major, base in listed if int(major) >= SDK_MAJOR]
    return Sdk(usable[-1].parent.parent / "dotnet", usable[-1]) if usable else None


@functools.cache
def find_sdk() -> Sdk | None:
    host = shutil.which("dotnet")
    found = _sdk_of(Path(host)) if host else None
    if found is None:
        prefix = cache.conda_environment(f"dotnet-sdk-{SDK_MAJOR}", f"dotnet-sdk={SDK_MAJOR}")
        found = _sdk_of(prefix / "lib/dotnet/dotnet") if prefix else None
    return found


def sdk() -> Sdk:
    found = find_sdk()
    if found is None:
        raise cache.SetupError(
            f"The .NET SDK {SDK_MAJOR} or newer is needed. Install dotnet-sdk-{SDK_MAJOR}.0 "
            "(https://dotnet.microsoft.com/download) and put `dotnet` on PATH, or put micromamba, "
            "mamba or conda on PATH to have it fetched from conda-forge.")
    return found


def _restore(item: str, folder: Path) -> None:
    project = folder / "fetch.csproj"
    project.write_text(f"""<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFramework>net{SDK_MAJOR}.0</TargetFramework>
    <DisableImplicitFrameworkReferences>true</DisableImplicitFrameworkReferences>
    <NuGetAudit>false</NuGetAudit>
  </PropertyGroup>
  <ItemGroup>{item}</ItemGroup>
</Project>
""")
    cache.run(sdk().host, "restore", project, "--packages", folder / "packages",
              "--disable-build-servers")


def package(name: str, version: str) -> Path:
    """The unpacked files of one NuGet package."""
    item = f'<PackageDownload Include="{name}" Version="[{version}]" />'
    folder = cache.entry(f"nuget/{name}-{version}", functools.partial(_restore, item))
    return folder / "packages" / name.lower() / version


def library(name: str, version: str) -> list[Path]:
    """The assemblies of a NuGet library and of all that it needs beyond the framework."""
    item = f'<PackageReference Include="{name}" Version="[{version}]" />'
    folder = cache.entry(f"libraries/{name}-{version}", functools.partial(_restore, item))
    assets = json.loads((folder / "obj/project.assets.json").read_text())
    (resolved,) = assets["targets"].values()
    found = []
    for key, value in resolved.items():
        for_unix = [file for file, about in value.get("runtimeTargets", {}).items()
                    if about["rid"] == "unix"]
        found += [folder / "packages" / key.lower() / file
                  for file in for_unix or value.get("runtime", {}) if file.endswith(".dll")]
    return [path for path in found if not (LATEST.framework / path.name).exists()]


@dataclass(frozen=True)
class Runtime:
    """One patch release of .NET, laid out on first use as a dotnet root of its own."""

    version: str
    cpu: Cpu = HOST

    def __str__(self) -> str:
        return self.version

    @property
    def major(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def root(self) -> Path:
        return cache.entry(f"{self.cpu}/runtimes/{self.version}", self._lay_out)

    @property
    def host(self) -> Path:
        return self.root / "dotnet"

    @property
    def framework(self) -> Path:
        """The folder of libcoreclr.so, createdump and the class library."""
        return self.root / "shared/Microsoft.NETCore.App" / self.version

    def _lay_out(self, root: Path) -> None:
        frameworks = ["Microsoft.NETCore.App"]
        if Runtime(self.version) in NEWEST:
            frameworks.append("Microsoft.AspNetCore.App")
        rid = self.cpu.rid
        for name in frameworks:
            pack = package(f"{name}.Runtime.{rid}", self.version) / "runtimes" / rid
            shared = root / "shared" / name / self.version
            shared.mkdir(parents=True)
            for file in [*pack.glob("native/*"), *pack.glob("lib/*/*")]:
                (shared / file.name).hardlink_to(file)
        shared = root / "shared/Microsoft.NETCore.App" / self.version
        (shared / "createdump").chmod(0o755)
        resolver = root / "host/fxr" / self.version
        resolver.mkdir(parents=True)
        (shared / "libhostfxr.so").rename(resolver / "libhostfxr.so")
        if self.cpu == HOST:
            shutil.copy(sdk().host, root / "dotnet")
        else:
            cache.run(self.cpu.tool("gcc"), "-O2", MUXER, f"-L{resolver}", "-lhostfxr",
                      f"-Wl,-rpath,$ORIGIN/{resolver.relative_to(root)}", "-o", root / "dotnet")


OLDEST = [Runtime("8.0.0"), Runtime("9.0.4"), Runtime("10.0.0")]
NEWEST = [Runtime("8.0.34"), Runtime("9.0.23"), Runtime("10.0.15"), Runtime("11.0.0")]
BY_MAJOR = {each.major: each for each in NEWEST}
# For tools, and for tests that need only one runtime: the latest with long-term support, unless the
# environment names another major version.
LATEST = BY_MAJOR[int(os.environ.get("CLRPEEK_DOTNET", SDK_MAJOR))]
# The versions on which the slower forms of publishing are tested, and speed is compared.
RECENT = NEWEST[-2:]
UNSUPPORTED = Runtime("7.0.20")


def powershell() -> Path:
    """pwsh.dll, which runs on LATEST."""
    return next(package("PowerShell", POWERSHELL_VERSION).glob("tools/*/any/unix/pwsh.dll"))


def dotnet_dump() -> Path:
    """dotnet-dump.dll, which runs on LATEST if it may roll forward."""
    return next(package("dotnet-dump", DOTNET_DUMP_VERSION).glob("tools/*/any/dotnet-dump.dll"))


def dotnet_trace() -> Path:
    """dotnet-trace.dll, likewise."""
    return next(package("dotnet-trace", DOTNET_DUMP_VERSION).glob("tools/*/any/dotnet-trace.dll"))


def dotnet_counters() -> Path:
    """dotnet-counters.dll, likewise."""
    tools = package("dotnet-counters", DOTNET_DUMP_VERSION)
    return next(tools.glob("tools/*/any/dotnet-counters.dll"))


def dotnet_gcdump() -> Path:
    """dotnet-gcdump.dll, likewise."""
    return next(package("dotnet-gcdump", DOTNET_DUMP_VERSION).glob("tools/*/any/dotnet-gcdump.dll"))
