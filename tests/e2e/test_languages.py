"""Programs in F# and Visual Basic get the names and lines of their sources."""

import functools
import json
import shutil

import pytest

import cache
import csharp
import dotnet
from harness import LATEST, clrpeek_json, start

FOLDER = csharp.PROGRAMS / "languages"


def compile_into(source, out):
    sdk = dotnet.sdk()
    framework = dotnet.package("Microsoft.NETCore.App.Ref", dotnet.NEWEST[0].version)
    references = sorted(framework.glob("ref/*/*.dll"))
    if source.suffix == ".fs":
        references.append(shutil.copy(sdk.folder / "FSharp/FSharp.Core.dll", out))
        compiler = [sdk.folder / "FSharp/fsc.dll", "--noframework", "--targetprofile:netcore",
                    "--nowin32manifest", "--debug:portable", f"--out:{out}/Ledger.dll"]
    else:
        compiler = [sdk.csc.with_name("vbc.dll"), "-nostdlib", "-vbruntime*", "-optioninfer+",
                    '-define:_MYTYPE="Empty"', "-optimize", "-debug:portable",
                    f"-out:{out}/Ledger.dll"]
    cache.run(sdk.host, *compiler, *(f"-r:{path}" for path in references), source)
    (out / "Ledger.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "rollForward": "Major", "framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
        "configProperties": {"System.Globalization.Invariant": True}}}))


def build(name):
    entry = f"programs/{name}-{csharp.fingerprint([FOLDER / name])}"
    return cache.entry(entry, functools.partial(compile_into, FOLDER / name)) / "Ledger.dll"


def own_places(frames):
    return [(frame["method"], frame.get("line")) for frame in frames
            if frame.get("module") == "Ledger.dll"]


@pytest.mark.parametrize("name, fetch, total, callers", [
    ("Ledger.fs", "Ledger.fetch", "Ledger.total", ["Ledger.lengths+lambda(string)"]),
    ("Ledger.vb", "Ledger.Fetch(string)", "Ledger.Total(string)",
     ["Ledger.Main()+lambda(string)", "Ledger.Lengths(System.Func<string, int>)"]),
])
def test_names_and_lines(name, fetch, total, callers, keep):
    lines = {line.partition("place: ")[2]: number
             for number, line in enumerate((FOLDER / name).read_text().splitlines(), 1)}
    target = keep(start(build(name), LATEST))
    (chain,) = clrpeek_json("async", target)["chains"]
    assert own_places(chain["frames"]) == [(fetch, lines["fetch"]), (total, lines["total"])]
    assert chain["awaits"]["kind"] == "completion-source"
    stack = own_places(clrpeek_json("stack", target)["threads"][0]["frames"])
    assert stack[0][1] == lines["lambda"]
    assert [method for method, _ in stack[:len(callers)]] == callers


def test_workflows_are_declared_missing(keep):
    answer = clrpeek_json("async", keep(start(build("Ledger.fs"), LATEST, "workflow")), status=3)
    assert any("F#'s async { }" in warning for warning in answer["warnings"])
