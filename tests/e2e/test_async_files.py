"""verify-il, symbolicate and methods on what .NET 11 and its compiler write for async methods."""

import re
import struct

import csharp
import pytest
import traces
from call_cases import holds
from harness import NEWEST, clrpeek, clrpeek_json, program, start
from harness.commands import run
from test_methods_layout import watch_calls
from test_symbolicate import assert_corpus, places
from test_verify_il import assemble, verify

DOTNET = csharp.RUNTIME_ASYNC
EITHER_WAY = pytest.mark.parametrize("runtime_async", [True, False], ids=["on", "off"])

# ---- verify-il ----

TASKS = "[System.Runtime]System.Threading.Tasks"
TASK, VALUE_TASK = f"class {TASKS}.Task", f"valuetype {TASKS}.ValueTask"
HELPERS = "[System.Runtime]System.Runtime.CompilerServices.AsyncHelpers"
DELAY = f"ldc.i4.1 call {TASK} {TASKS}.Task::Delay(int32)"
AWAIT = f"{DELAY} call void {HELPERS}::Await({TASK})"
AWAITER = "valuetype [System.Runtime]System.Runtime.CompilerServices.TaskAwaiter"
COLLECT = "call void [System.Runtime]System.GC::Collect()"
OBJECT = "[System.Runtime]System.Object"

# (rule, whether the runtime refuses it too, a static method), with `«good|bad»` for twins.
CASES = [
    ("stack-not-empty", True, f"{TASK} M() async {{ «|ldnull» ret }}"),
    ("stack-underflow", True, f"{VALUE_TASK} M() «async|» {{ ret }}"),
    ("stack-underflow", True, f"{TASK}`1<int32> M() async {{ «ldc.i4.1|» ret }}"),
    ("operand", False, f"{VALUE_TASK}`1<int32> M() async {{ «ldc.i4.1|ldc.r8 1.0» ret }}"),
    ("type-mismatch", False, f"{TASK}`1<string> M(«string|{TASK}`1<string>») async"
     " { ldarg.0 ret }"),
    ("async-method", True, f"«{TASK}|void» M() async {{ ret }}"),
    ("async-method", True, f"«{TASK}`1<int32>|int32» M() async {{ ldc.i4.1 ret }}"),
    ("async-method", False, f"{TASK} M() async «|synchronized» {{ ret }}"),
    ("async-method", False, f"«|vararg» {TASK} M() async {{ ret }}"),
    ("async-instruction", False, f"{TASK} M() «async|» {{ {AWAIT} «|ldnull» ret }}"),
    ("async-instruction", False, f"«{TASK}|void» M() «async|» {{ {DELAY}"
     f" call instance {AWAITER} {TASKS}.Task::GetAwaiter()"
     f" call void {HELPERS}::UnsafeAwaitAwaiter<{AWAITER}>(!!0) ret }}"),
    ("async-instruction", False, f"{TASK} M() async {{ .try {{ {AWAIT} leave a }}"
     f" finally {{ «|{AWAIT}» endfinally }} a: ret }}"),
    ("async-instruction", False, f"{TASK} M() async {{ .try {{ leave a }} catch {OBJECT} {{ pop"
     f" .try {{ «|{AWAIT}» leave a }} fault {{ endfinally }} }} a: {AWAIT} ret }}"),
    ("async-instruction", False, f"{TASK} M() async {{ «|tail.» {COLLECT} ret }}"),
    ("async-instruction", True, f"{TASK} M() async"
     f" {{ «ret|jmp {TASK} {TASKS}.Task::get_CompletedTask()» }}"),
]


def assemble_async(folder, methods, major=DOTNET.major):
    """Each method gets a class. Mono's ilasm lacks `async`, so other flags hold its place."""
    stand_in, synchronized, is_async, public_static = 0x58, 0x20, 0x2000, 0x16
    source = f".assembly extern System.Runtime {{ .ver {major}:0:0:0 }} .assembly cases {{}}\n"
    for name, method in methods.items():
        source += f".class public {name} extends {OBJECT} {{ .method public static {method} }}\n"
    source, count = re.subn(r"\basync\b", "forwardref noinlining nooptimization", source)
    path = assemble(folder, "cases", source)
    image = path.read_bytes()
    for more in 0, synchronized:
        old, new = (struct.pack("<HH", flags | more, public_static)
                    for flags in (stand_in, is_async))
        count -= image.count(old)
        image = image.replace(old, new)
    assert count == 0
    path.write_bytes(image)
    return path


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return assemble_async(tmp_path_factory.mktemp("il"), {
        f"{name}{index}": re.sub(r"«(.*?)\|(.*?)»", side, method)
        for index, (_, _, method) in enumerate(CASES)
        for name, side in (("Good", r"\1"), ("Bad", r"\2"))})


def test_each_rule_of_async_methods_flags_its_bad_case_and_not_the_good_one(cases):
    found = {}
    for finding in verify(cases, "-r", DOTNET.framework, status=3)["findings"]:
        found.setdefault(finding["method"].partition(":")[0], set()).add(finding["rule"])
    assert found == {f"Bad{index}": {rule} for index, (rule, _, _) in enumerate(CASES)}


def test_the_runtime_runs_the_good_cases_and_refuses_the_gravest(cases):
    good = [f"Good{index}" for index in range(len(CASES))]
    bad = [f"Bad{index}" for index, (_, is_refused, _) in enumerate(CASES) if is_refused]
    output = run(DOTNET.host, program("async_files", runtime_async=True), cases, *good, *bad).stdout
    assert output.splitlines() == [f"{name} {name in good}" for name in good + bad]


def test_async_methods_need_a_core_library_that_has_them(tmp_path):
    old = NEWEST[0]
    path = assemble_async(tmp_path, {"C": f"{TASK} M() async {{ ret }}"}, old.major)
    (finding,) = verify(path, "-r", old.framework, status=3)["findings"]
    assert (finding["rule"], finding["expected"]) == (
        "async-method", "a core library that has AsyncHelpers")


def test_async_methods_are_not_invalid_where_tasks_cannot_be_found(tmp_path):
    path = assemble_async(tmp_path, major=99, methods={
        "A": f"{TASK} M() async {{ {AWAIT} ret }}",
        "B": f"{VALUE_TASK}`1<int32> M() async {{ ldc.i4.1 ret }}"})
    assert {each["rule"] for each in verify(path, status=1)["findings"]} == {"missing-reference"}


@EITHER_WAY
def test_what_the_compiler_writes_is_valid(runtime_async):
    path = csharp.build(traces.PROGRAMS / "Awaits", runtime_async)
    findings = verify(path, "-r", DOTNET.framework, status=2)["findings"]
    assert all("OnTheStack" in each["method"] for each in findings), findings


# ---- symbolicate ----

def symbolicated(name, runtime_async):
    each = traces.on_dotnet(name, DOTNET, runtime_async=runtime_async)
    output = clrpeek("symbolicate", each.build, each.log).stdout
    assert output == traces.on_dotnet(name, DOTNET, True, runtime_async).log.read_text()
    return output


@EITHER_WAY
def test_traces_through_async_methods_get_the_runtimes_own_lines(runtime_async):
    found = {int(line) for frame in places(symbolicated("Awaits", runtime_async))
             for _, line in frame}
    source = (traces.PROGRAMS / "Awaits/Awaits.cs").read_text().splitlines()
    assert found >= {number for number, line in enumerate(source, 1) if line.endswith(" //@")}


def test_every_other_kind_of_method_does_too():
    assert_corpus(symbolicated("Corpus", True))


# ---- methods ----

@EITHER_WAY
def test_methods_marks_runtime_async_and_finds_the_line_either_way(runtime_async):
    path = csharp.build(traces.PROGRAMS / "Awaits", runtime_async)
    methods = {each["name"]: each for each in clrpeek_json("methods", path, "Awaits:*")["methods"]}
    later = methods["Shop.Awaits.Later(int)"]
    assert later["signature"] == "static System.Threading.Tasks.Task<int> Later(int depth)"
    assert "depth > 0" in traces.source((later["file"], later["line"]))
    assert later.get("runtime_async", False) == runtime_async
    assert not any("runtime_async" in methods[f"Shop.Awaits.{name}()"]
                   for name in ("StateMachine", "PassedOn"))
    assert ("[runtime-async]" in clrpeek("methods", path, "Awaits:Later").stdout) == runtime_async


def test_an_await_passes_its_arguments_as_the_layout_says(keep):
    # Breakpoints cannot be set in code that is mapped twice.
    target = keep(start(program("async_files", runtime_async=True), DOTNET, env={
        "DOTNET_EnableWriteXorExecute": "0", "DOTNET_TieredCompilation": "0"}))
    calls, methods = target.info["facts"], []
    for case in calls:
        pattern = f"Awaited:{case['name']}"
        (method,) = clrpeek_json("methods", target, pattern, "--layout")["methods"]
        assert all(each["role"] != "continuation" for each in method["layout"]["arguments"])
        methods.append({**method, "layout": method["layout"]["async"]})
    for case, method, (entry, end) in zip(calls, methods, watch_calls(target, methods)):
        passings = [each for each in method["layout"]["arguments"]
                    if each["role"] in ("continuation", "parameter")]
        assert entry[passings[0]["registers"][0]] == bytes(8)
        for passing, expected in zip(passings[1:], case["parameters"], strict=True):
            assert holds(passing, entry, expected), (case, passing)
        result = method["layout"].get("result")
        assert holds(result, end, case["result"]) if result else not case["result"]
