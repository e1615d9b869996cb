"""`methods --layout`, against real frames that gdb stops and against Mono's own transitions."""

import json
import re
import shutil

import pytest

import mono
from call_cases import ONLY_ON_DOTNET, describe, make_cases, misplaced_values, passing_of
from harness import LATEST, NEWEST, clrpeek, clrpeek_json, libmono, mono_program, start, start_mono
from harness.commands import run

INTEGER_REGISTERS = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"]
SLOTS = [*INTEGER_REGISTERS, *(f"xmm{number}" for number in range(8))]


def watch_calls(target, methods):
    """The registers and stack on entry to each method, and the result's as it returns."""
    def show(*registers):
        return [f'printf "@{name} %lx\\n", ${name}{".v2_int64[0]" if "xmm" in name else ""}'
                for name in registers]

    script = ["handle all nostop noprint pass", f"shell echo >/proc/{target.pid}/fd/0"]
    for method in methods:
        buffer = passing_of(method["layout"], "result-buffer")
        # Mono's context leads to the class: it is a vtable, or for a generic method points to one.
        context = passing_of(method["layout"], "generic-context")
        stars = "**(long **)" if re.search(r">\(", method["name"]) else "*(long *)"
        owner = f"{stars}$r10" if context and context["registers"] == ["r10"] else "0"
        script += [*(f"break *{code['start']}" for code in method["code"]), "continue", "delete",
                   "echo @@\\n", f"set $owner = {owner}", *show(*SLOTS, "r10", "owner"),
                   "x/64gx $rsp",
                   f"set $buffer = ${buffer['registers'][0] if buffer else 'rsp'}",
                   "tbreak *(*(long *)$rsp)", "continue",
                   "echo @@\\n", *show("rax", "rdx", "xmm0", "xmm1"), "x/16gx $buffer"]
    (target.scratch / "script").write_text("\n".join(script))
    output = run("gdb", "-batch", "-nx", "-readnever", "-iex", "set auto-solib-add off",
                 "-p", target, "-x", target.scratch / "script").stdout

    def parse(stop):
        state = {name: int(value, 16).to_bytes(8, "little")
                 for name, value in re.findall(r"^@(\w+) (\w+)$", stop, re.MULTILINE)}
        words = re.findall(r"\t0x([0-9a-f]{16})", stop)
        return {**state, "memory": b"".join(bytes.fromhex(word)[::-1] for word in words)}

    stops = [parse(stop) for stop in output.split("@@\n")[1:]]
    assert len(stops) == 2 * len(methods)
    return zip(stops[::2], stops[1::2])


def misplaced(target, cases):
    methods = [describe(target, case) for case in cases]
    return list(misplaced_values(cases, methods, target.info, watch_calls(target, methods)))


def test_real_frames_on_dotnet(runtime, keep):
    cases = make_cases(ONLY_ON_DOTNET)
    # Breakpoints cannot be set in code that is mapped twice.
    target = keep(start(mono_program("calls"), runtime, *cases, env={
        "DOTNET_EnableWriteXorExecute": "0", "DOTNET_TieredCompilation": "0",
        "DOTNET_GCgen0size": "4000000"}))
    assert misplaced(target, cases) == []


@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
def test_real_frames_on_mono(version, keep):
    cases = make_cases()
    target = keep(start_mono("calls", version, *cases))
    assert misplaced(target, cases) == []


def as_mono_encodes(transition):
    def slot(name, is_source=False):
        if name in SLOTS:
            return SLOTS.index(name)
        # The trampoline finds its caller's arguments above a return address and a frame pointer.
        return len(SLOTS) + int(name[len("[rsp+"):-1]) // 8 - 1 + (2 if is_source else 0)

    widths = ["i1", "u1", "i2", "u2", "i4", "u4"]
    marshals = ["copy", "value-to-reference", "reference-to-value", *widths]
    results = [None, *widths, "i8", "register", "r8"]
    return {
        "map": [word for move in transition["map"] for word in (
            slot(move["from"], True) | marshals.index(move.get("widens", move["marshal"])) << 16
            | move.get("slots", 0) << 24, slot(move["to"]))],
        "ret_marshal": results.index(transition.get("result_marshal")),
        "vret_arg_reg": slot(transition["result_buffer"]) if "result_buffer" in transition else -1,
        "vret_slot": slot(transition["result_slot"]) if "result_slot" in transition else -1,
        "stack_usage": transition["stack_size"],
    }


def test_gsharedvt_transitions_are_monos():
    program = mono_program("calls")
    cases = [case for case in make_cases() if not case.endswith(" ")]
    theirs = libmono.ask(mono.CONDA.prefix, "transitions", program, cases)
    for case, expected in zip(cases, theirs, strict=True):
        shared = describe(program, case)["layout"]["gsharedvt"]
        assert [as_mono_encodes(shared[way]) for way in ("in", "out")] == expected, case


@pytest.mark.parametrize("version", [*NEWEST, mono.DEBIAN], ids=str)
def test_core_library_against_reflection(version):
    """Every parameter's size; and on .NET its name, and every spelling of reflection's."""
    program = mono_program("calls")
    on_mono = isinstance(version, mono.Mono)
    library = (mono.FRAMEWORK / "mscorlib.dll" if on_mono else
               version.framework / "System.Private.CoreLib.dll")
    lines = run(*(version.command(program) if on_mono else [version.host, program])).stdout
    answer = clrpeek_json("methods", library, "--layout", "--spelling", "reflection", status=3)
    ours = {method["token"]: method for method in answer["methods"]}
    differences, compared = [], 0
    for theirs in map(json.loads, lines.splitlines()):
        method = ours[theirs["token"]]
        spelt = {"signature": method["signature"], "returns": method["returns"],
                 "types": [each["type"] for each in method["parameters"]],
                 "names": [each.get("name") for each in method["parameters"]]}
        if not on_mono:
            differences += [(spelt[key], theirs[key]) for key in spelt if spelt[key] != theirs[key]]
        for passing in method["layout"].get("arguments", []):
            if passing["role"] == "parameter" and (size := theirs["sizes"][passing["index"]]):
                compared += 1
                if size != passing["size"]:
                    differences.append((theirs["types"][passing["index"]], passing["size"], size))
    assert differences == []
    assert compared > 20_000
    assert all(re.search("must be structs|depends on the processor|__arglist", warning)
               for warning in answer["warnings"] if "layout" in warning)


def test_a_file_is_laid_out_as_its_process(keep):
    case = "Plain:Foreign "
    target = keep(start(mono_program("calls"), LATEST, case))
    (method,) = clrpeek_json("methods", mono_program("calls"), "Plain:Foreign", "--layout",
                             "--runtime", "coreclr", "--references", LATEST.framework)["methods"]
    assert method["layout"] == describe(target, case)["layout"]


def test_type_arguments_may_be_spelt_briefly():
    program = mono_program("calls")
    brief = describe(program, "Plain:Crowded KeyValuePair<short?,byte[,]>,Two<single,Small>")
    full = describe(program, "Plain:Crowded System.Collections.Generic.KeyValuePair`2<System."
                    "Nullable<System.Int16>,System.Object>,Calls.Two<System.Single,Calls.Small>")
    assert brief["layout"]["gsharedvt"] == full["layout"]["gsharedvt"]
    assert [each["size"] for each in brief["layout"]["arguments"][:3]] == [16, 8, 24]


@pytest.mark.parametrize("types, reason", [
    ("int,int", "takes 1 type argument"), ("Absent", "Absent was not found"),
    ("One<int", "end too soon"), ("int*", "no sense from '*'"), ("Enumerator<int>", "several"),
    pytest.param("One<" * 100, "too deep", id="deep")])
def test_bad_type_arguments_are_explained(types, reason):
    answer = clrpeek_json("methods", mono_program("calls"), "Plain:Echo", "--type-args", types,
                          status=3)
    assert reason in answer["methods"][0]["layout"]["problem"]
    assert "arguments" not in answer["methods"][0]["layout"]


def test_a_damaged_reference_costs_only_its_own_layouts(tmp_path):
    program = shutil.copy(mono_program("calls"), tmp_path)
    (tmp_path / "mscorlib.dll").write_bytes(b"MZ")
    answer = clrpeek_json("methods", program, "Plain:*", "--layout", status=3)
    unknown = {method["name"].partition("(")[0]: method["layout"]["problem"]
               for method in answer["methods"] if "problem" in method["layout"]}
    assert list(unknown) == ["Calls.Plain.Foreign"]
    assert "mscorlib.dll" in unknown["Calls.Plain.Foreign"]


def test_text():
    text = clrpeek("methods", mono_program("calls"), "Plain:First", "--type-args", "short").stdout
    for line in (r"On Mono for <short>, 0 bytes of stack:", r"rdi +value: T  \(2 bytes\)",
                 r"rsi +address of value: T", r"rdi +-> rsi +by value to by reference",
                 r"rsi +-> rdi +by reference to by value, widening i2",
                 r"result: loaded as i2 from a buffer at \[rsp\+8\], passed in rdi"):
        assert re.search(line, text), text


def test_text_for_arm64():
    text = clrpeek("methods", mono_program("calls"), "Plain:Crowded", "--cpu", "arm64",
                   "--type-args", "Three<single,single,single>,Three<long,long,long>").stdout
    for line in (r"x8 +hidden pointer to the result buffer", r"s0 to s2 +a: T  \(12 bytes\)",
                 r"x0 +address of b: U", r"x15 +hidden generic context",
                 r"\[sp\+0\] +address of j: U", r"buffer +result: U",
                 r"s0 +-> x0 +by value to by reference, packing 3 floats"):
        assert re.search(line, text), text


def test_an_unknown_cpu_is_refused():
    result = clrpeek("methods", mono_program("calls"), "--layout", "--cpu", "arm", status=2)
    assert "x86-64 or arm64, not 'arm'" in result.stderr
