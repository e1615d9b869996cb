"""`methods --layout`, against real frames that gdb stops and against Mono's own transitions."""

import json
import random
import re
import shutil

import pytest

import mono
from harness import (LATEST, NEWEST, THOROUGH, clrpeek, clrpeek_json, libmono, mono_program, start,
                     start_mono)
from harness.commands import run

INTEGER_REGISTERS = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"]
SLOTS = [*INTEGER_REGISTERS, *(f"xmm{number}" for number in range(8))]
SCALARS = [f"System.{name}" for name in
           "Byte SByte Int16 Char Int32 UInt32 Int64 Single Double String".split()]
STRUCTS = [f"Calls.{name}" for name in
           "Small Signed Empty Sized Union Gap Askew Floats Inline".split()]
ONLY_ON_DOTNET = ["System.Int128", "Calls.Two<System.Byte,System.UInt128>", "System.Half",
                  "System.Numerics.Vector3", "System.Runtime.Intrinsics.Vector64<System.Int32>",
                  "Calls.Two<System.Byte,System.Runtime.Intrinsics.Vector128<System.Byte>>",
                  "Calls.Auto<System.Byte,System.Int128,System.Int32>"]


def random_struct(chooser, depth=2):
    name, arity = chooser.choice([("One", 1), ("Two", 2), ("Three", 3), ("Auto", 3), ("Packed", 2)])
    fields = [random_struct(chooser, depth - 1) if depth and chooser.random() < 0.2 else
              chooser.choice([*SCALARS, "System.Single", "Calls.Small", "Calls.Empty"])
              for _ in range(arity)]
    return f"Calls.{name}<{','.join(fields)}>"


def make_cases(more_types=()):
    chooser = random.Random(6)
    types = [*SCALARS, *STRUCTS, *more_types, "Calls.One<System.Nullable<System.Double>>",
             "Calls.Two<Calls.Empty,System.Double>", "Calls.Packed<System.Byte,System.Int64>",
             *(random_struct(chooser) for _ in range(100 if THOROUGH else 12))]
    kinds = ["System.String", "System.Int16", "System.Double", "Calls.Union",
             "Calls.Three<System.String,System.Int64,System.Int64>"]
    return [*(f"Plain:{name} " for name in
              "Nothing Integers Reals Foreign LeftOver ReferenceFirst".split()),
            *(f"Plain:Echo {each}" for each in types),
            *(f"{method} {each}" for each in kinds for method in (
                "Plain:First", "Plain:Wrapped", "Class`1:Instance", "Class`1:Static",
                "Struct`1:Instance")),
            *(f"{method} {first},{second}" for method in ("Plain:Crowded", "Class`1:Both")
              for first, second in zip(kinds, [*kinds[1:], kinds[0]]))]


def describe(source, case):
    pattern, types = case.split(" ")
    options = ["--type-args", types] if types else ["--layout"]
    (method,) = clrpeek_json("methods", source, f"Calls.{pattern}", *options)["methods"]
    return method


def passing_of(layout, role):
    return next((each for each in layout["arguments"] if each["role"] == role), None)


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


def bytes_at(passing, state):
    if passing.get("indirect"):
        return state["memory"]
    if "registers" in passing:
        return b"".join(state[name] for name in passing["registers"])
    return state["memory"][passing["stack_offset"]:]


def holds(passing, state, expected):
    """Zeros in the expected bytes are padding, which may hold anything."""
    wanted, found = bytes.fromhex(expected), bytes_at(passing, state)
    return (passing["size"] == len(wanted) <= len(found)
            and all(want in (0, got) for want, got in zip(wanted, found)))


def misplaced_values(target, cases):
    methods = [describe(target, case) for case in cases]
    for case, method, truth, (entry, end) in zip(cases, methods, target.info,
                                                 watch_calls(target, methods), strict=True):
        layout = method["layout"]
        on_mono = layout["runtime"] == "mono"
        parameters = [each for each in layout["arguments"] if each["role"] == "parameter"]
        for passing, expected in zip(parameters, truth["parameters"], strict=True):
            if not holds(passing, entry, expected):
                yield case, passing, expected

        hidden = {each["role"]: int.from_bytes(bytes_at(each, entry), "little")
                  for each in layout["arguments"] if each["role"] != "parameter"}
        box_header = (16 if on_mono else 8) if case.startswith("Struct") else 0
        if hidden.get("this", 0) != truth["this"] + box_header:
            yield case, "this"
        if "generic-context" in hidden:
            # On Mono, a type's handle points into its class.
            inside = truth["context"] - int.from_bytes(entry["owner"], "little")
            if not (0 < inside < 256 if on_mono else hidden["generic-context"] == truth["context"]):
                yield case, "context"

        result = layout.get("result")
        if bool(result) != bool(truth["result"]) or result and not holds(result, end,
                                                                         truth["result"]):
            yield case, result, truth["result"]
        if result and result.get("indirect") and "registers" in result:
            if int.from_bytes(end["rax"], "little") != hidden["result-buffer"]:
                yield case, "the buffer's address"


def test_real_frames_on_dotnet(runtime, keep):
    cases = make_cases(ONLY_ON_DOTNET)
    # Breakpoints cannot be set in code that is mapped twice.
    target = keep(start(mono_program("calls"), runtime, *cases, env={
        "DOTNET_EnableWriteXorExecute": "0", "DOTNET_TieredCompilation": "0",
        "DOTNET_GCgen0size": "4000000"}))
    assert list(misplaced_values(target, cases)) == []


@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
def test_real_frames_on_mono(version, keep):
    cases = make_cases()
    target = keep(start_mono("calls", version, *cases))
    assert list(misplaced_values(target, cases)) == []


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
