"""Logs of real stack traces, with the builds that printed them, for tests, fuzzing and benchmarks.

The programs are in tests/programs/traces. A source line that must appear in a trace ends in //@.
"""

import functools
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import cache
import csharp
import dotnet
import mono

PROGRAMS = csharp.PROGRAMS / "traces"
NO_INLINING = "-O=-inline"
PLACE = re.compile(rf"({csharp.SOURCE_ROOT}/\S+?):(?:line )?(\d+)")


@dataclass(frozen=True)
class Run:
    build: Path  # a folder of assemblies and their symbols
    log: Path
    msyms: Path  # a store of the msym files, which is empty unless the code was compiled ahead


def source(place: tuple[str, str]) -> str:
    """The source line that a match of PLACE names."""
    path = cache.CHECKOUT / Path(place[0]).relative_to(csharp.SOURCE_ROOT)
    return path.read_text().splitlines()[int(place[1]) - 1]


def build(name: str, symbols: str) -> Path:
    return mono.build(PROGRAMS / name, symbols)


def _output(*command: object) -> bytes:
    return subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL, check=True,
                          stdout=subprocess.PIPE, timeout=120, env={
                              "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}).stdout


def _copy_without_symbols(program: Path, out: Path) -> Path:
    shutil.copytree(program.parent, out / "bin", ignore=shutil.ignore_patterns("*.pdb", "*.mdb"))
    (out / "msyms").mkdir()
    return out / "bin" / program.name


def _run(program: Path, label: str, fill: "functools.partial[None]") -> Run:
    name = f"traces/{program.parent.name}-{label}-{csharp.fingerprint([Path(__file__).resolve()])}"
    out = cache.entry(name, fill)
    return Run(program.parent, out / "log", out / "msyms")


def _on_mono(program: Path, runtime: mono.Mono, mode: str, out: Path) -> None:
    copy = _copy_without_symbols(program, out)
    if mode == "aot":
        for assembly in [copy, *copy.parent.glob("*.dll")]:
            _output(runtime.program, NO_INLINING, f"--aot=msym-dir={out / 'msyms'}", assembly)
    options = ["--interpreter"] if mode == "interpreter" else [NO_INLINING]
    (out / "log").write_bytes(_output(*runtime.command(copy, options=options)))


def on_mono(name: str = "Corpus", symbols: str = "mdb", mode: str = "jit",
            runtime: mono.Mono = mono.DEBIAN) -> Run:
    """`mode` is "jit", "aot" or "interpreter"."""
    program = build(name, symbols)
    return _run(program, f"{runtime}-{mode}", functools.partial(_on_mono, program, runtime, mode))


def _on_dotnet(program: Path, runtime: dotnet.Runtime, with_lines: bool, out: Path) -> None:
    copy = _copy_without_symbols(program, out)
    for pdb in program.parent.glob("*.pdb") if with_lines else ():
        shutil.copy(pdb, copy.parent)
    path = copy.with_suffix(".runtimeconfig.json")
    settings = json.loads(path.read_text())
    settings["runtimeOptions"]["configProperties"][
        "Switch.System.Diagnostics.StackTrace.ShowILOffsets"] = True
    path.write_text(json.dumps(settings))
    (out / "log").write_bytes(_output(runtime.host, copy))


def on_dotnet(name: str = "Corpus", runtime: dotnet.Runtime = dotnet.LATEST,
              with_lines: bool = False, runtime_async: bool | None = None) -> Run:
    """`with_lines` gives the runtime the PDBs, so that it prints the lines itself.

    `runtime_async` is as for csharp.build.
    """
    program = (build(name, "pdb") if runtime_async is None
               else csharp.build(PROGRAMS / name, runtime_async))
    fill = functools.partial(_on_dotnet, program, runtime, with_lines)
    return _run(program, f"{runtime}-{'lines' if with_lines else 'tokens'}", fill)


def prepare_fuzzing(target: str, samples: Path) -> dict[str, str]:
    """Writes sample inputs for the targets that read these files, and gives their environment."""
    if target == "mdb":
        shutil.copy(build("Live", "mdb").with_suffix(".exe.mdb"), samples)
    if target == "msym":
        shutil.copy(next(on_mono("Live", mode="aot").msyms.glob("*/*.msym")), samples)
    if target != "trace":
        return {}

    aot, on_net = on_mono(symbols="pdb", mode="aot"), on_dotnet()
    store = samples.with_name("trace-store")
    for folder in aot.build, aot.msyms:
        shutil.copytree(folder, store, dirs_exist_ok=True)
    logs = [run.log.read_text() for run in (aot, on_net, on_mono(symbols="pdb"))]
    for number, trace in enumerate("".join(logs).split("System.Exception")):
        nameless = re.sub("<[0-9a-f#]{32,}>", "<filename unknown>", trace)
        forms = [trace.encode(), json.dumps({"log": json.dumps([trace])}).encode(),
                 trace.encode("utf-16"), nameless.encode()]
        (samples / f"sample-{number}").write_bytes(forms[number % len(forms)])
    return {"CLRPEEK_FUZZ_STORE": str(store)}
