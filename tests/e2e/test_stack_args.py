"""`stack --args`, against the values that tests/programs/variables gives its variables."""

import collections
import os
import re
import shutil

import pytest

from cpus import ARM64, HOST
from csharp import RUNTIME_ASYNC
from harness import LATEST, OLDEST, clrpeek, clrpeek_json, core_of, program, start
from harness.target import samples

MODES = {"tiered": {}, "optimised": {"DOTNET_TieredCompilation": "0"}}
AWAY = "<optimised away>"

ARGUMENTS = {
    "small": -7, "big": 1 << 40, "text": "text", "yes": True, "letter": "x", "octet": 200,
    "negative": -300, "real": 2.5, "single": 0.25, "mode": "Fast", "nothing": None,
    "array": "int[]", "doubled": -14, "local": "local"}
STRUCTS = {
    "pair": {"Number": 41, "Text": "pair"}, "counter": 5, "slot": "slot", "maybe": 6,
    "wait": "00:01:30", "entry": {"key": "key", "value": 9},
    "large": {"key": 3, "value": {"Number": 40, "Text": "pair"}}}


def simplified(value):
    """A struct as its fields, and an object as its type."""
    if not isinstance(value, dict):
        return value
    if value.get("optimised_away"):
        return AWAY
    if "object" in value:
        return value["type"]
    return {name: simplified(field) for name, field in value["fields"].items()}


def values_of(frame):
    return {variable.get("name", variable.get("index")):
            AWAY if variable.get("optimised_away") else simplified(variable["value"])
            for variable in frame["variables"]}


def frames_of(answer, thread, method):
    [found] = [each for each in answer["threads"] if each.get("name") == thread]
    return [frame for frame in found["frames"]
            if re.search(rf"\.{method}[<(]", frame.get("method", ""))]


@pytest.fixture(scope="module", params=MODES)
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def target(runtime, mode):
    with start("variables", runtime, env=MODES[mode]) as started:
        yield started


@pytest.fixture(scope="module")
def answer(target):
    return clrpeek_json("stack", "--args", target)


def assert_right_or_away(found, expected, may_be_away):
    for name, value in expected.items():
        assert found[name] == value or (found[name] == AWAY and name in may_be_away), name
    assert set(found) == set(expected)


def test_arguments_and_locals_in_scope(answer):
    [frame] = frames_of(answer, "arguments", "Arguments")
    assert values_of(frame) == ARGUMENTS
    by_name = {variable["name"]: variable for variable in frame["variables"]}
    assert [by_name[name]["role"] for name in ("mode", "doubled")] == ["argument", "local"]
    assert [by_name[name]["type"] for name in ("mode", "doubled")] == ["Variables.Mode", "int"]


def test_dead_variables_are_not_guessed(answer, mode):
    [frame] = frames_of(answer, "dead", "Dead")
    assert values_of(frame) == ({"unused": AWAY, "forgotten": AWAY, "kept": 3}
                                if mode == "optimised" else
                                {"unused": 1, "forgotten": "forgotten", "kept": 3})


def test_structs_and_byrefs(answer, mode):
    [frame] = frames_of(answer, "structs", "Structs")
    structs = {"pair", "maybe", "wait", "entry", "large"}
    assert_right_or_away(values_of(frame), STRUCTS, structs if mode == "optimised" else ())
    [frame] = frames_of(answer, "struct-this", "Inside")
    assert values_of(frame) == {"this": {"Number": 40, "Text": "pair"}}


def test_handler_sees_its_parents_variables(answer, mode):
    handler, parent = frames_of(answer, "catch", "Catch")
    assert handler["funclet"] and "funclet" not in parent
    expected = {"text": "text", "small": -7, "changed": 2,
                "caught": "System.InvalidOperationException"}
    assert_right_or_away(values_of(handler), expected, {"caught"} if mode == "optimised" else ())


def test_frames_that_threw_hold_stale_references(answer):
    for method in "Throw", "Middle":
        [frame] = frames_of(answer, "catch", method)
        assert values_of(frame)["stale"] == AWAY


def test_loop_that_was_replaced_on_the_stack(answer):
    [frame] = frames_of(answer, "loop", "Loop")
    found = values_of(frame)
    assert found.pop("rounds") % 10_000 == 0
    assert found == {"text": "text", "small": 7, "state": 3}


def test_method_that_became_hot(answer):
    [frame] = frames_of(answer, "tier1", "Hot")
    assert values_of(frame) == {"text": "text", "small": -7}


def test_debug_build(answer):
    [frame] = frames_of(answer, "debuggable", "Scopes")
    found = values_of(frame)
    assert found.pop("span")["_length"] == 2
    assert found == {"park": "System.Func<int>", "tuple": {"Item1": 1, "Item2": "one"},
                     "price": "1.5", "word": "word"}


def test_async_method_shows_what_its_state_machine_holds(answer):
    frame = frames_of(answer, "async", "Hoisted")[0]
    assert values_of(frame) == {"park": "System.Func<int>", "order": 12, "user": "ann"}
    assert values_of(frames_of(answer, "awaits", "Awaits")[0]) == {"user": "ann", "attempt": 2}


def test_runtime_async_method_shows_its_variables_and_its_thunk_none(mode, keep):
    target = keep(start(program("variables", runtime_async=True), RUNTIME_ASYNC, env=MODES[mode]))
    answer = clrpeek_json("stack", "--args", target)
    recorded = {each["name"]: each["frames"] for each in target.info["threads"]}
    for thread, method, expected in [
            ("async", "Hoisted", {"park": "System.Func<int>", "order": 12, "user": "ann"}),
            ("awaits", "Awaits", {"user": "ann", "attempt": 2})]:
        body, thunk = frames_of(answer, thread, method)
        assert values_of(body) == expected
        assert [body["line"]] == [each["line"] for each in recorded[thread]
                                  if each["name"] == method]
        assert (body.get("transition"), thunk["transition"]) == (None, "async thunk")
        assert "line" not in thunk and not thunk.get("variables")


def test_captured_variables_are_read_from_their_closure(answer):
    inner, outer = (values_of(frame) for frame in frames_of(answer, "captures", "Captures"))
    assert inner == {"changed": 2, "shared": "shared"}
    assert (outer["changed"], outer["shared"]) == (2, "shared")


def test_arguments_on_the_stack_of_a_method_without_a_frame_register(answer):
    values = values_of(frames_of(answer, "frameless", "Frameless")[0])
    assert (values["ninth"], values["tenth"]) == (9, 10)


def test_byref_to_the_stack(answer):
    assert values_of(frames_of(answer, "on-stack", "OnStack")[0]) == {"outer": 8}


def test_each_frame_of_a_recursion_has_its_own_values(target, answer):
    depths = [values_of(frame)["depth"] for frame in frames_of(answer, "recurse", "Recurse")]
    assert depths == list(range(21))
    text = clrpeek("stack", "--args", target).stdout
    assert re.findall(r"^ {8}depth = (\d+)$", text, re.MULTILINE) == [str(n) for n in depths]


def test_precompiled_code(answer):
    helper, public = frames_of(answer, "precompiled", "Sort")
    assert helper["precompiled"] and public["precompiled"]
    assert values_of(helper)["comparer"] == "System.Comparison<string>"
    assert public["variables"][0]["value"]["length"] == 2
    assert public["actual_method"].startswith("System.Collections.Generic.List<string>.Sort(")


@pytest.mark.parametrize("thread, method, actual", [
    ("instance", "Instance", "Variables.Holder<System.Uri>.Instance(System.Uri)"),
    ("static", "Static", "Variables.Holder<string>.Static(int)"),
    ("both", "Both", "Variables.Holder<string>.Both<System.Version>(string, System.Version)"),
    ("handler", "Handler", "Variables.Holder<System.Version>.Handler(int)"),
    ("loop", "Loop", "Variables.Program.Loop<System.Uri>(string, int)"),
])
def test_shared_code_names_its_instantiation(answer, thread, method, actual):
    frames = frames_of(answer, thread, method)
    assert frames and all("<T" in frame["method"] for frame in frames)
    assert {frame.get("actual_method") for frame in frames} == {actual}


@pytest.mark.parametrize("mode", ["tiered"], indirect=True, scope="module")
def test_core_gives_the_same(target, answer, keep):
    def variables(stacks):
        return {thread["tid"]: [(frame.get("actual_method"), frame.get("variables"))
                                for frame in thread["frames"] if frame["kind"] == "managed"]
                for thread in stacks["threads"]}

    core = keep(core_of(target))
    assert variables(clrpeek_json("stack", "--args", core)) == variables(answer)


@pytest.mark.parametrize("oldest", OLDEST, ids=str)
def test_oldest_patches(oldest, keep):
    answer = clrpeek_json("stack", "--args", keep(start("variables", oldest)))
    assert values_of(frames_of(answer, "arguments", "Arguments")[0]) == ARGUMENTS
    assert values_of(frames_of(answer, "structs", "Structs")[0]) == STRUCTS


def test_running_code_is_never_misread(runtime, mode, keep):
    # Code stays in its first tier, or starts in its last.
    env = {**MODES[mode], "DOTNET_TC_CallCounting": "0"}
    target = keep(start("variables", runtime, "spin", env=env, parked=False))
    seen = collections.Counter()
    for _ in samples(int(os.environ.get("CLRPEEK_STOPS", 100)) // 5,
                     lambda: seen["ends1"] and seen["text"] and seen["ends3"]):
        [main, *_] = clrpeek_json("stack", "--args", target)["threads"]
        for frame in main["frames"]:
            found = values_of(frame) if ".Spin(" in frame.get("method", "") else {}
            for name, value in found.items():
                # Unoptimised code starts its locals at zero.
                if value == AWAY or (value == 0 and mode == "tiered"):
                    continue
                seen[name] += 1
                if name == "text":
                    assert value == "text", frame
                elif str(name).startswith("ends"):
                    assert value % 10 == int(name[-1]) and 0 < value < 2000, frame


def test_locals_have_numbers_without_symbols(tmp_path, keep):
    folder = shutil.copytree(program("variables").parent, tmp_path / "bare",
                             ignore=shutil.ignore_patterns("*.pdb"))
    target = keep(start(folder / "variables.dll", LATEST))
    [frame] = frames_of(clrpeek_json("stack", "--args", target), "arguments", "Arguments")
    found = values_of(frame)
    assert (found["small"], found[0], found[1]) == (-7, -14, "local")
    assert '        local1 = "local"\n' in clrpeek("stack", "--args", target).stdout


def test_core_without_the_heap_keeps_numbers_and_marks_the_rest(keep):
    core = keep(core_of(keep(start("variables", LATEST)), "normal"))
    answer = clrpeek_json("stack", "--args", core, status=3)
    [frame] = [frame for thread in answer["threads"] for frame in thread["frames"]
               if ".Arguments(" in frame.get("method", "")]
    for variable in frame["variables"]:
        if "value" in variable:
            assert simplified(variable["value"]) == ARGUMENTS[variable["name"]]
    assert frame["variables"][0]["value"] == -7


def test_registers_say_where_they_were_saved(latest_stacks):
    pc, sp, scratch = ("pc", "sp", "x0") if HOST == ARM64 else ("rip", "rsp", "rax")
    with latest_stacks.stopped(), open(f"/proc/{latest_stacks}/mem", "rb", buffering=0) as memory:
        answer = clrpeek_json("stack", "--registers", latest_stacks)
        saved = 0
        for frame in frames_of(answer, "deep", "Recurse"):
            registers = frame["registers"]
            assert registers[pc]["value"] == frame["pc"]
            assert registers[sp]["value"] == frame["sp"]
            assert scratch not in registers
            for register in registers.values():
                if "saved_at" in register:
                    stored = os.pread(memory.fileno(), 8, int(register["saved_at"], 16))
                    assert int.from_bytes(stored, "little") == int(register["value"], 16)
                    saved += 1
    assert saved > 300


def test_no_lines(latest_stacks):
    [frame] = frames_of(clrpeek_json("stack", "--no-lines", latest_stacks), "tier0", "Cold")
    assert "native_offset" in frame and not {"il_offset", "line"} & set(frame)
