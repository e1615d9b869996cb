"""verify-il on real libraries, beside pedump and beside the JIT.

CLRPEEK_ALL_ASSEMBLIES=1 takes every library, and not a sample.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import csharp
import dotnet
import pytest
from harness import CLRPEEK, LATEST, clrpeek
from harness.commands import run

EVERYTHING = bool(os.environ.get("CLRPEEK_ALL_ASSEMBLIES"))
MONO = Path("/usr/lib/mono/4.5")


def libraries(folder, pattern, *always):
    paths = sorted(folder.glob(pattern))
    assert len(paths) > len(always)
    return paths if EVERYTHING else sorted({*paths[::16], *(p for p in paths if p.stem in always)})


def invalid(paths):
    answer = json.loads(clrpeek("verify-il", "--json", "--invalid-only", *paths,
                                status=(0, 1, 3)).stdout)
    assert all("methods" in each for each in answer["assemblies"])
    return answer, [each for each in answer["findings"] if each["severity"] == "invalid"]


def test_nothing_in_dotnet_is_invalid():
    sdk = dotnet.sdk()
    paths = libraries(sdk.folder.parent.parent, "shared/Microsoft.*.App/*/*.dll",
                      "System.Private.CoreLib", "Microsoft.AspNetCore.Server.Kestrel.Core")
    answer, findings = invalid(paths + libraries(sdk.csc.parent, "*.dll", "Microsoft.CodeAnalysis"))
    assert findings == [] and answer["warnings"] == []


def test_nothing_in_dotnet_11_is_invalid():
    paths = libraries(csharp.RUNTIME_ASYNC.root, "shared/*/*/*.dll", "System.Private.CoreLib",
                      "System.Net.Http", "Microsoft.AspNetCore.Server.Kestrel.Core")
    answer, findings = invalid(paths)
    assert findings == [] and answer["warnings"] == []


def test_a_library_without_its_references_is_not_invalid(tmp_path):
    """Each lies alone in a folder, so what is installed is missing, older or Mono's."""
    paths = []
    for path in libraries(csharp.RUNTIME_ASYNC.root, "shared/*/*/*.dll", "System.Net.Http",
                          "Microsoft.AspNetCore.Routing", "System.Security.Cryptography.Pkcs"):
        (folder := tmp_path / f"{path.parent.parent.name}-{path.stem}").mkdir()
        paths.append(shutil.copy(path, folder))
    for options in [], ["-r", dotnet.NEWEST[0].framework], ["-r", MONO, "-r", MONO / "Facades"]:
        answer, findings = invalid([*options, *paths])
        assert findings == [] and (answer["warnings"] or not options)


def test_only_what_pedump_rejects_too_is_invalid_in_mono():
    for finding in invalid(libraries(MONO, "*.dll", "mscorlib", "System"))[1]:
        assert (finding["rule"], finding["instruction"]) == ("stack-not-empty", "localloc")
        theirs = run("pedump", "--verify", "code", finding["assembly"], status=3).stdout
        assert f"only size item in localloc at 0x{finding['il_offset']:04x}" in theirs


def flagged(tool, path):
    """The worst verdict for each method, by a name that both tools spell alike."""
    verdicts, name = {}, None
    for line in run(tool, "--verify", "code", path, status=(0, 1, 2, 3)).stdout.splitlines():
        if match := re.match(r"In method: (.*?)(?:<[^<>]*>)?::(.+?)(?:<[^<>]*>)? ?\((.*)\)", line):
            owner = match[1].lower().replace("system.", "").replace("typedreference", "typedbyref")
            name = (path.name, owner, match[2], "<" in match[3] or match[3].count(","))
        elif line.startswith(("Error:", "Not Verifiable:")):
            verdicts[name] = verdicts.get(name, False) or line.startswith("Error:")
    return verdicts


def test_verdicts_agree_with_pedump(tmp_path):
    (tmp_path / "pedump").symlink_to(CLRPEEK)
    ours, theirs = {}, {}
    for path in libraries(MONO, "*.dll", "mscorlib", "System"):
        ours |= flagged(tmp_path / "pedump", path)
        theirs |= flagged("pedump", path)
    either = ours.keys() | theirs.keys()
    different = [name for name in either if ours.get(name) != theirs.get(name)]
    print(f"{len(different)} of {len(either)} differ")
    assert len(either) > 500 and len(different) <= len(either) / 100, different


def rejected_by_jit(program, path):
    """Some invalid code crashes or hangs the JIT, which then goes on from the next method."""
    rejected, first = set(), 1
    while True:
        lines = subprocess.run(["prlimit", "--core=0", "--cpu=4", LATEST.host, program, "compile",
                                path, str(first)], capture_output=True, text=True,
                               timeout=120).stdout.splitlines()
        rejected |= {int(line.split()[1]) for line in lines if line.startswith("InvalidProgram")}
        if lines[-1] == "done":
            return rejected
        first = (int(lines[-1].split()[1]) & 0xffffff) + 1


@pytest.mark.parametrize("seed", range(10 if EVERYTHING else 1))
def test_mutants_that_the_jit_rejects_are_flagged(tmp_path, seed):
    program, mutant = csharp.build(csharp.PROGRAMS / "il_mutants"), tmp_path / "mutant.dll"
    original = MONO / "ICSharpCode.SharpZipLib.dll"
    clrpeek("verify-il", original)
    run(LATEST.host, program, "mutate", original, mutant, seed)
    rejected = rejected_by_jit(program, mutant)
    findings = json.loads(clrpeek("verify-il", "--json", mutant, status=3).stdout)["findings"]
    print(len(rejected), "rejected;", len(rejected & {
        each["token"] for each in findings if each["severity"] == "invalid"}), "of them invalid")
    assert len(rejected) > 100
    assert rejected - {each["token"] for each in findings} == set()
