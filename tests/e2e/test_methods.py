"""`methods`: patterns and spellings against libmono, and code against the runtimes' perf maps."""

import random
import re
from pathlib import Path

import pytest

import cache
import mono
from harness import (LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, core_of, driver, libmono,
                     mono_program, oracle, program, start, start_mono)
from harness.target import TIMEOUT

MSCORLIB = mono.FRAMEWORK / "mscorlib.dll"
# Classes that are nested twice or have a dot in their names, and arguments with inner punctuation.
MONO_MISSES = r"/.*[/.].*:|<[^>]*\..*>.*:|\[,|modreq|modopt"
each_mono = pytest.mark.parametrize("version", mono.VERSIONS, ids=str)


def methods_of(*arguments, **options):
    return clrpeek_json("methods", *arguments, **options)["methods"]


def patterns_near(chooser, name, short_signature):
    """Descriptions of a method, right and slightly wrong, each with the method's name."""
    owner, method, arguments = re.fullmatch(r"([^:]*):(.*?) \((.*)\)", name).groups()
    bare = owner.rpartition(".")[2]
    owners = [owner, owner, bare, bare.rpartition("/")[2], f"System.{bare}", owner[:-1],
              f".{bare}", re.sub("./", "/", owner, count=1), owner.lower(), ""]
    lists = ["", "", "()", f"({arguments})", f" ({arguments})", f"({short_signature})",
             f"({arguments.replace(',', ', ')})", f"({arguments},int)", f"({arguments}",
             f"({arguments}) after"]
    separators = [":"] * 6 + ["::", "."]
    return [[f"{owner}:{method}({arguments})", method],
            *([chooser.choice(owners) + chooser.choice(separators) + method + chooser.choice(lists),
               method] for _ in range(3))]


@each_mono
def test_mscorlib_against_libmono(version):
    library = version.prefix / "lib/mono/4.5/mscorlib.dll"
    full, short = (methods_of(library, "--spelling", name) for name in ("mono", "mono-short"))
    ours = [[one["signature"], other["signature"]] for one, other in zip(full, short)]
    theirs = libmono.ask(version.prefix, "signatures")
    assert [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]] == []
    assert len(ours) > 20_000

    names = {method["token"]: method["name"] for method in full}
    chooser = random.Random(6)
    odd = [index for index, method in enumerate(full) if re.search(MONO_MISSES, method["name"])]
    chosen = chooser.sample(range(len(full)), 300) + chooser.sample(odd, 30)
    patterns = [pattern for index in chosen
                for pattern in patterns_near(chooser, full[index]["name"], ours[index][1])]
    lines = driver("method_patterns", library,
                   input="".join(f"{text}\n" for text, _ in patterns)).stdout.splitlines()
    found = [None if line == "invalid" else [int(word) for word in line.split()] for line in lines]
    expected = libmono.ask(version.prefix, "matches", patterns)
    assert sum(map(bool, expected)) > 400
    for (text, _), our_tokens, their_tokens in zip(patterns, found, expected, strict=True):
        if not re.search(MONO_MISSES, text):
            # Mono is also content with a prefix of the outer class's name.
            outer = re.search(r"[^./]*/(?=.*:)|$", text)[0]
            assert our_tokens == (their_tokens and [
                token for token in their_tokens
                if re.search(f"(^|[./]){re.escape(outer)}", names[token]) or not outer]), text
    for index, tokens in zip(chosen, found[::4], strict=True):
        assert full[index]["token"] in tokens, full[index]["name"]
        assert all(names[token].endswith(full[index]["name"]) for token in tokens)


@pytest.mark.parametrize("pattern, expected", [
    ("String:IndexOf*", r"System\.String:IndexOf.*"),
    ("System.IO.*:Read????", r"System\.IO\..*:Read\w{4} .*"),
    ("*Stream:Flush()", r".*Stream:Flush \(\)"),
    ("List`1/*:MoveNext", r".*\.List`1/.*:MoveNext .*"),
    ("*/*/Enumerator:Dispose", r".*/.*/Enumerator:Dispose .*"),
    ("String:*(char*)", r"System\.String:.* \(char\*\)"),
    ("String:*(char*,*)", r"System\.String:.* \(char\*,.*\)"),
    ("Convert:*(*,IFormatProvider)", r"System\.Convert:.*,System\.IFormatProvider\)"),
    ("Convert:*(System.*)", r"System\.Convert:.* \(System\..*\)"),
    ("Convert:To*(byte[])", r"System\.Convert:To.* \(byte\[\]\)"),
])
def test_globs(pattern, expected, all_of_mscorlib):
    names = [method["name"] for method in methods_of(MSCORLIB, pattern, "--spelling", "mono")]
    assert names == [name for name in all_of_mscorlib if re.fullmatch(expected, name)]
    assert names


@pytest.fixture(scope="module")
def all_of_mscorlib():
    return [method["name"] for method in methods_of(MSCORLIB, "--spelling", "mono")]


def source_line(method):
    path = cache.CHECKOUT / Path(method["file"]).relative_to("/src/clrpeek")
    return path.read_text().splitlines()[method["line"] - 1]


def test_results():
    (method,) = methods_of(mono_program("calls"), "Case:ParseTypes(string,int&)")
    assert "new List<Type>()" in source_line(method)
    assert method.pop("token") >> 24 == 6
    del method["file"], method["line"]
    assert method == {
        "name": "Calls.Case.ParseTypes(string, ref int)", "module": "calls.exe",
        "origin": "user",
        "signature": "static System.Type[] ParseTypes(string text, ref int at)",
        "returns": "System.Type[]",
        "parameters": [{"name": "text", "type": "string"}, {"name": "at", "type": "ref int"}]}


def test_an_async_method_is_where_its_state_machine_is():
    methods = methods_of(program("naming"))
    machines = [method for method in methods if method["signature"].endswith(" MoveNext()")
                and "line" in method and "MoveNext" not in method["name"]]
    assert machines
    for machine in machines:
        same_name = [method.get("line") for method in methods
                     if method["name"] == machine["name"] and method is not machine]
        assert machine["line"] in same_name, machine


@pytest.mark.parametrize("arguments, status, message", [
    ([MSCORLIB, "String.Concat"], 2, "with a colon"),
    ([MSCORLIB, "String:Concat(string"], 2, "closing"),
    ([MSCORLIB, "--spelling", "vb"], 2, "csharp, reflection"),
    ([MSCORLIB, "--runtime", "jvm"], 2, "coreclr or mono"),
    ([MSCORLIB, "--compiled"], 2, "for a process"),
    (["missing.dll"], 1, "missing.dll"),
    ([__file__], 1, "nor is it an assembly"),
])
def test_errors(arguments, status, message):
    result = clrpeek("methods", *arguments, status=status)
    assert message in result.stderr and not result.stdout


def test_no_match_is_an_answer():
    assert methods_of(MSCORLIB, "String:Absent") == []
    assert "No method matches" in clrpeek("methods", MSCORLIB, "String:Absent").stdout


TIERS = {"QuickJitted": "initial", "OptimizedTier1": "tier1", "OptimizedTier1OSR": "osr",
         "InstrumentedTier": "tier0-instrumented",
         "InstrumentedTierOptimized": "tier1-instrumented"}


def code_by_start(methods):
    return {int(code["start"], 16): (method, code)
            for method in methods for code in method.get("code", [])}


def jitted_in(perf_map):
    # Some of its lines lack their end.
    logged = re.findall(r"([0-9a-f]{12}) (\w+) (?!stub<)([^\n\0]*)\)\[([A-Z]\w+)\]",
                        perf_map.read_text(errors="replace"))
    return {int(address, 16): rest for address, *rest in logged if rest[2] != "PreJIT"
            and not re.search(r"dynamicClass::|IL_STUB|ILStubClass", rest[1])}


@pytest.mark.parametrize("version", [*OLDEST, *NEWEST], ids=str)
def test_code_against_the_perf_map(version, keep, tmp_path):
    target = keep(start("stacks", version, env={
        "DOTNET_PerfMapEnabled": "3", "DOTNET_PerfMapShowOptimizationTiers": "1",
        "DOTNET_PerfMapJitDumpPath": str(tmp_path)}))
    perf_map = tmp_path / f"perf-{target.pid}.map"
    with target.stopped():
        ours = code_by_start(methods_of(target, "--compiled", "--spelling", "mono"))
        jitted = jitted_in(perf_map)
        frames = [frame for thread in clrpeek_json("stack", target)["threads"]
                  for frame in thread["frames"] if "token" in frame and "native_offset" in frame]

    # .NET 11 buffers its map, so the last lines are written only when it exits.
    target.process.stdin.close()
    assert target.process.wait(TIMEOUT) == 0
    logged = jitted_in(perf_map)
    # The runtime garbles the line of a name that is not ASCII.
    assert [code for address, (method, code) in ours.items()
            if code["kind"] == "jit" and address not in logged and method["name"].isascii()] == []
    for address, (size, name, tier) in jitted.items():
        method, code = ours[address]
        assert code["size"] == int(size, 16), name
        if version in NEWEST:  # 8.0.0 drops letters from its map
            assert "::" + re.search(r":(.*?) \(", method["name"])[1] + "(" in name
        # The map also says "tier 1" of a method that asks to be optimised at once.
        at_once = tier == "Optimized" or tier == "OptimizedTier1" and len(method["code"]) == 1
        assert code.get("tier") in ((None, "initial") if at_once else (TIERS[tier],)), name
    assert {code.get("tier") for _, code in ours.values()} >= {None, *TIERS.values()}

    # The unwinder finds these by another way.
    for frame in frames:
        method, code = ours[int(frame["pc"], 16) - frame["native_offset"]]
        assert (method["token"], code["name"]) == (frame["token"], frame["method"])
        assert frame["native_offset"] <= code["size"]
    assert len(frames) > 100


def test_precompiled_code_against_clrmd(stacks):
    with stacks.stopped():
        ours = code_by_start(methods_of(stacks, "--compiled"))
        precompiled = {address: pair for address, pair in ours.items() if pair[1]["kind"] == "aot"}
        theirs = oracle("code", stacks, *precompiled)["methods"]
    assert len(precompiled) > 1000
    for (method, _), expected in zip(precompiled.values(), theirs, strict=True):
        assert method["token"] == expected["token"]
        # ClrMD tells of the current code, which may be a later tier's, and of none for a P/Invoke.
        if expected["size"]:
            owner, code = ours[expected["start"]]
            assert owner is method and code["size"] == expected["size"]
    assert sum(expected["size"] > 0 for expected in theirs) > 0.95 * len(theirs)


def test_a_core_answers_as_its_process(keep):
    target = keep(start("idle", LATEST))
    core = keep(core_of(target, "withheap"))
    assert methods_of(core, "Park:*", "--layout") == methods_of(target, "Park:*", "--layout")
    assert re.search(r"Park\.Serve\(.*Park\.cs:\d+\n.*-> void\n +0x\w+-0x\w+  jit",
                     clrpeek("methods", core, "Park:Serve").stdout)


@each_mono
def test_code_on_mono(version, keep):
    target = keep(start_mono("calls", version, "Plain:Echo System.Int32", "Plain:Echo Calls.Gap"))
    (method,) = methods_of(target, "Plain:Echo")
    assert sorted(code["name"].partition("(")[0] for code in method.pop("code")) == [
        "Calls.Plain.Echo<Calls.Gap>", "Calls.Plain.Echo<int>"]
    assert [method] == methods_of(mono_program("calls"), "Plain:Echo")
