"""Lays a program out in each way that `dotnet publish` can, with the same tools but no MSBuild."""

import functools
import json
import shutil
import struct
import zlib
from pathlib import Path
from typing import Callable

import cache
import csharp
import dotnet
import mono
import sysroot
from cpus import HOST
from dotnet import LATEST, Runtime

PROGRAM = mono.PROGRAMS / "deployed"
# The program goes without this library, to be caught while it looks for it.
LEFT_OUT = "Late.dll"
# Most of a runtime's bytes. The tests would spend their time in copying these.
NEVER_LOADED = ("Microsoft.CSharp", "Microsoft.VisualBasic", "System.Data", "System.Formats",
                "System.Linq.Expressions", "System.Linq.Parallel", "System.Linq.Async",
                "System.Net", "System.Private.Data", "System.Private.Xml",
                "System.Security", "System.Text.Encoding.CodePages", "System.Text.Json",
                "System.Text.Regular", "System.Transactions", "libclrgc", "libcoreclrtrace")
COMPOSITE_IMAGE = "deployed.r2r.dll"
NATIVE_AOT = [dotnet.BY_MAJOR[9], dotnet.BY_MAJOR[11]]
MUSL_SHIM = csharp.PROGRAMS / "musl_shim.c"
SETTINGS = {"runtimeOptions": {"configProperties": {"System.Globalization.Invariant": True}}}
# What the SDK turns off in a trimmed program. Each of these would keep much of the class library.
FEATURES_OFF = ["System.Diagnostics.Tracing.EventSource.IsSupported",
                "System.StartupHookProvider.IsSupported",
                "System.Resources.ResourceManager.AllowCustomResourceTypes",
                "System.Runtime.Serialization.EnableUnsafeBinaryFormatterSerialization"]

# In a host: where the main assembly's name goes, and what follows the offset of a bundle's list.
NAME_MARK = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"
MANIFEST_MARK = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
BUNDLE_VERSION, BUNDLE_ALIGNMENT = 6, 64
BUNDLED_ASSEMBLY, BUNDLED_SETTINGS = 1, 4


def _built() -> Path:
    return mono.build(PROGRAM, "pdb")


def _entry(runtime: Runtime, name: str, fill: Callable[[Path], None]) -> Path:
    digest = csharp.fingerprint([Path(__file__).resolve(), MUSL_SHIM])
    return cache.entry(f"{runtime.cpu}/published/{name}-{_built().parent.name}-{digest}", fill)


def _host(name: str, runtime: Runtime, assembly: str, system: str = "linux") -> bytes:
    rid = f"{system}-{runtime.cpu.dotnet}"
    hosts = dotnet.package(f"Microsoft.NETCore.App.Host.{rid}", runtime.version)
    return (hosts / f"runtimes/{rid}/native/{name}").read_bytes().replace(
        NAME_MARK, assembly.encode().ljust(len(NAME_MARK), b"\0"))


def _write_program(path: Path, content: bytes) -> None:
    path.write_bytes(content)
    path.chmod(0o755)


def _pack(runtime: Runtime, system: str) -> Path:
    name = f"Microsoft.NETCore.App.Runtime.{system}-{runtime.cpu.dotnet}"
    return dotnet.package(name, runtime.version)


def _runtime_files(runtime: Runtime, system: str) -> list[Path]:
    pack = _pack(runtime, system)
    files = [*pack.glob("runtimes/*/native/*"), *pack.glob("runtimes/*/lib/*/*.dll")]
    return [file for file in files if not file.name.startswith(NEVER_LOADED)]


def _lay_out(runtime: Runtime, out: Path, system: str = "linux") -> None:
    for file in _runtime_files(runtime, system):
        (out / file.name).hardlink_to(file)
    for file in [*_built().parent.glob("*.dll"), *_built().parent.glob("*.pdb")]:
        shutil.copy(file, out)
    (out / LEFT_OUT).unlink()
    shutil.copy(_built(), out / "deployed.dll")
    (out / "deployed.runtimeconfig.json").write_text(json.dumps(SETTINGS))
    _write_program(out / "deployed", _host("apphost", runtime, "deployed.dll", system))


def self_contained(runtime: Runtime) -> Path:
    """Like the functions below, gives the program to run."""
    fill = functools.partial(_lay_out, runtime)
    return _entry(runtime, f"self-contained-{runtime}", fill) / "deployed"


def _add_the_rest(source: Path, out: Path, *patterns: str) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern)):
        if not (out / file.name).exists():
            (out / file.name).hardlink_to(file)


def _trim(runtime: Runtime, out: Path) -> None:
    whole = self_contained(runtime).parent
    tools = Runtime(runtime.version) if runtime.major > LATEST.major else LATEST
    linker = dotnet.package("Microsoft.NET.ILLink.Tasks", tools.version) / "tools/net/illink.dll"
    cache.run("env", "DOTNET_gcServer=0", "DOTNET_TieredPGO=0", "DOTNET_gcConcurrent=0",
              tools.host, linker, "-a", "deployed", "entrypoint", "-d", whole,
              "-reference", _built().with_name(LEFT_OUT), "--action", "link", "--trim-mode", "link",
              "-b", "--notrimwarn", "--skip-unresolved", "true", "-out", out,
              "--feature", "System.Globalization.Invariant", "true",
              *(word for name in FEATURES_OFF for word in ("--feature", name, "false")))
    (out / LEFT_OUT).unlink()
    _add_the_rest(whole, out, "*.so", "*.json", "deployed", "createdump")


def trimmed(runtime: Runtime) -> Path:
    return _entry(runtime, f"trimmed-{runtime}", functools.partial(_trim, runtime)) / "deployed"


def crossgen(runtime: Runtime) -> list[str | Path]:
    """The command that compiles ReadyToRun code for that runtime."""
    tools = dotnet.package(f"Microsoft.NETCore.App.Crossgen2.{HOST.rid}", runtime.version) / "tools"
    script = tools / "crossgen2.dll"
    compiler = [Runtime(runtime.version).host, script] if script.exists() else [tools / "crossgen2"]
    return [*compiler, "-O", "--targetos:linux", f"--targetarch:{runtime.cpu.dotnet}"]


def _compose(runtime: Runtime, whole: bool, out: Path) -> None:
    source = (trimmed if whole else self_contained)(runtime).parent
    parts = [source / name for name in ("deployed.dll", "Store.dll", "System.Threading.dll")]
    cache.run(*crossgen(runtime), "--composite",
              "-o", out / COMPOSITE_IMAGE, "-r", _built().with_name(LEFT_OUT),
              "-r", source / "*.dll",
              *(sorted(source.glob("*.dll")) if whole else parts))
    _add_the_rest(source, out, "*")


def composite(runtime: Runtime, whole: bool = False) -> Path:
    """The code of three assemblies, or of the whole trimmed program, in one ReadyToRun image."""
    name = f"composite-{'whole' if whole else 'part'}-{runtime}"
    return _entry(runtime, name, functools.partial(_compose, runtime, whole)) / "deployed"


def _counted(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def bundle(runtime: Runtime, program: Path, path: Path, compressed: bool) -> None:
    """Writes a single-file form of a published program, with its PDBs beside it."""
    image = bytearray(_host("singlefilehost", runtime, f"{program.name}.dll"))
    offset_at = image.index(MANIFEST_MARK) - 8
    entries = []

    def append(name: str, kind: int, content: bytes, packed: bytes = b"") -> bytes:
        image.extend(bytes(-len(image) % BUNDLE_ALIGNMENT))
        place = struct.pack("<qq", len(image), len(content))
        entries.append(place + struct.pack("<qB", len(packed), kind) + _counted(name))
        image.extend(packed or content)
        return place

    # To pack the others too would only take time.
    packable = (program.name, "Store", "System.Private.CoreLib")
    for file in sorted(program.parent.glob("*.dll")):
        code = file.read_bytes()
        packs = compressed and file.name.startswith(packable)
        append(file.name, BUNDLED_ASSEMBLY, code, zlib.compress(code, 1, -15) if packs else b"")
    settings = append(f"{program.name}.runtimeconfig.json", BUNDLED_SETTINGS,
                      json.dumps(SETTINGS).encode())

    struct.pack_into("<q", image, offset_at, len(image))
    image += struct.pack("<III", BUNDLE_VERSION, 0, len(entries)) + _counted("test")
    image += bytes(16) + settings + bytes(8) + b"".join(entries)
    _write_program(path, image)
    for symbols in program.parent.glob("*.pdb"):
        shutil.copy(symbols, path.parent)


def _lay_out_for_musl(runtime: Runtime, out: Path) -> None:
    cpu = runtime.cpu
    if not (loader := sysroot.of(cpu) / f"lib/ld-musl-{cpu.machine}.so.1").exists():
        raise cache.SetupError(f"{loader} is missing: install musl")
    _lay_out(runtime, out, "linux-musl")
    (out / "lib").mkdir()
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(cache.run(cpu.tool("g++"), f"-print-file-name={name}").strip(), out / "lib")
    # libstdc++ asks for a library of this name, so that is how the shim gets loaded.
    cache.run(cpu.tool("gcc"), "-shared", "-fPIC", "-nostdlib", "-O2", "-Wall", "-Wextra",
              "-Werror", "-D_GNU_SOURCE", MUSL_SHIM, "-o", out / "lib" / cpu.loader)


def for_musl(runtime: Runtime) -> Path:
    """Run it with LD_LIBRARY_PATH set to the folder `lib` beside it."""
    fill = functools.partial(_lay_out_for_musl, runtime)
    return _entry(runtime, f"musl-{runtime}", fill) / "deployed"


def _move_to_musl(runtime: Runtime, assembly: Path, out: Path) -> None:
    for file in [*assembly.parent.glob("*.dll"), *assembly.parent.glob("*.pdb")]:
        shutil.copy(file, out)
    shutil.copy(assembly, out / "deployed.dll")
    source = for_musl(runtime).parent
    shutil.copytree(source / "lib", out / "lib")
    _add_the_rest(source, out, "deployed", "*.json", "*.so")
    _add_the_rest(_pack(runtime, "linux-musl"), out, "runtimes/*/*/*.dll", "runtimes/*/lib/*/*.dll")


def on_musl(runtime: Runtime, assembly: Path) -> Path:
    """The same for any built program, with the whole class library."""
    name = f"musl-{runtime}-{assembly.parent.name}"
    return _entry(runtime, name, functools.partial(_move_to_musl, runtime, assembly)) / "deployed"


def _native_aot_parts(runtime: Runtime) -> tuple[Path, list[Path]]:
    """The compiler, and the files of the runtime that it links in."""
    tools, pack = (dotnet.package(f"runtime.{cpu.rid}.Microsoft.DotNet.ILCompiler", runtime.version)
                   for cpu in (HOST, runtime.cpu))
    if (pack / "sdk").exists():
        return tools / "tools/ilc", [*pack.glob("sdk/*"), *pack.glob("framework/*")]
    own = _pack(runtime, "NativeAOT.linux")
    return tools / "tools/ilc", [*own.glob("runtimes/*/native/*"), *own.glob("runtimes/*/lib/*/*")]


def _compile_ahead(runtime: Runtime, out: Path) -> None:
    compiler, files = _native_aot_parts(runtime)
    code, exports = out / "deployed.o", out / "exports"
    startup = ["CoreLib", "StackTraceMetadata", "TypeLoader", "Reflection.Execution"]
    # What a program with debugger support exports.
    export = "DotNetRuntime" + ("ContractDescriptor" if runtime.major >= 11 else "DebugHeader")
    folders = sorted({file.parent for file in files})
    cache.run(compiler, _built(), "-o", code, "-g", "-O", f"--targetarch:{runtime.cpu.dotnet}",
              *(["--stacktracedata:frames"] if runtime.major >= 11 else ["--stacktracedata"]),
              *(f"-r:{folder}/*.dll" for folder in (*folders, _built().parent)),
              *(f"--initassembly:System.Private.{name}" for name in startup),
              *(f"--feature:{name}=false" for name in FEATURES_OFF),
              "--feature:System.Globalization.Invariant=true", "--directpinvoke:libSystem.Native",
              "--runtimeknob:System.Globalization.Invariant=true", f"--exportsfile:{exports}",
              f"--export-dynamic-symbol:{export}",
              "--generateunmanagedentrypoints:System.Private.CoreLib")
    parts = ["bootstrapper.o", "Runtime.WorkstationGC.a", "Runtime.VxsortDisabled.a",
             "eventpipe-disabled.a", "standalonegc-disabled.a", "stdc++compat.a", "System.Native.a",
             "aotminipal.a"]
    cache.run(runtime.cpu.tool("gcc"), code,
              *(file for name in parts for file in files if file.name == f"lib{name}"),
              "-lm", "-pthread", "-Wl,--export-dynamic", f"-Wl,--version-script={exports}",
              f"-Wl,-u,{export}", "-Wl,--eh-frame-hdr", "-o", out / "deployed")
    code.unlink()


def native_aot(runtime: Runtime = NATIVE_AOT[0]) -> Path:
    """With its symbols and DWARF still in it."""
    fill = functools.partial(_compile_ahead, runtime)
    return _entry(runtime, f"native-aot-{runtime}", fill) / "deployed"
