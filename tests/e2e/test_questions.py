"""An answer depends on no earlier question and on no other target, and it can be freed.

tests/drivers/questions.c does the asking and comparing. `make test-threads` runs the tests of
threads with a build of it under ThreadSanitizer.
"""

import contextlib
import json
import os
import re
import shutil

import mono
import pytest
from cache import CHECKOUT
from harness import BUILD, clrpeek_json, mono_program, start, start_mono
from harness.commands import run
from harness.elfcore import Core
from harness.faults import RUNTIMES, SEED, list_calls, sample, specimen_core, start_specimen

PAGE = 4096
VTABLE_DESCRIPTOR = 8
DRIVER = os.environ.get("CLRPEEK_QUESTIONS", BUILD / "tests/drivers/questions")
# glibc then fills freed memory, so that an answer which points into another's shows it.
POISONING = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


def ask(*arguments, **variables):
    # ThreadSanitizer cannot start where the kernel spreads addresses over all 32 bits.
    return run("setarch", "--addr-no-randomize", DRIVER, *arguments,
               env=os.environ | POISONING | variables).stdout


def shuffle(core, **variables):
    """The outcome and the codes of each question. It is empty if the core cannot be opened."""
    lines = [line.split() for line in ask("shuffle", core, SEED, **variables).splitlines()]
    return {line[0]: (line[1], set(line[2:])) for line in lines if line != ["refused"]}


@pytest.fixture(scope="module")
def cores():
    with specimen_core(RUNTIMES[0]) as on_dotnet, specimen_core(RUNTIMES[-1]) as on_mono:
        yield {"dotnet": on_dotnet, "mono": on_mono}


@pytest.fixture(params=["dotnet", "mono"])
def core(request, cores):
    return cores[request.param]


def instances(core, name):
    return [int(each["object"], 16) for each in clrpeek_json("show", core, name)["objects"]]


def without_a_type(core):
    """Leaves out the page of Parcel's MethodTable, or of the MonoClass that its vtable names."""
    memory = Core(core)
    word = memory.read_number(instances(core, "Parcel")[0], 8)
    is_mono = clrpeek_json("stack", core)["target"]["runtime"] == "mono"
    record = memory.read_number(word, 8) if is_mono else word
    return memory.without(record // PAGE * PAGE, PAGE)


def with_a_damaged_object(core):
    return Core(core).overwritten(instances(core, "Parcel")[0], b"\x10" * 8)


def test_any_order_on_a_healthy_core(core):
    outcomes = shuffle(core)
    assert outcomes.pop("absent_type")[0] == "failed"
    assert {outcome for outcome, _ in outcomes.values()} == {"complete"}


def test_every_question_is_asked():
    headers = "".join(path.read_text() for path in (CHECKOUT / "include/clrpeek").glob("*.h"))
    questions = set(re.findall(r"(clrpeek_\w+)\(struct clrpeek_snapshot \*snapshot,", headers))
    asked = set(re.findall(r"clrpeek_\w+", (CHECKOUT / "tests/drivers/questions.c").read_text()))
    # A dump ends the pause, and is the last thing that a snapshot is asked for. The system's side
    # is of the moment of asking, and is asked for within a report.
    assert questions - asked == {"clrpeek_dump_write", "clrpeek_system_read"}


def test_damage_to_the_heap_is_told_to_each_of_its_readers_and_no_other(core):
    with with_a_damaged_object(core):
        outcomes = shuffle(core)
    for name in ["census", "duplicates", "chains", "retained", "paths_to_type", "instances"]:
        assert outcomes[name][0] == "partial" and "heap_damaged" in outcomes[name][1], name
    assert outcomes["stacks"][0] == outcomes["methods"][0] == "complete"


def test_any_order_without_a_type(core):
    with without_a_type(core):
        assert shuffle(core)["census"][0] == "partial"


def test_any_order_without_the_programs_file(core, tmp_path):
    """The core holds the assembly itself, but its symbols and the native files are gone."""
    outcomes = shuffle(core, SYSROOT=str(tmp_path))
    assert {"lines_missing", "file_unusable"} <= outcomes["stacks"][1]
    assert "lines_missing" in outcomes["methods"][1]


def test_any_order_on_a_core_that_is_cut_short(core, tmp_path):
    copy = shutil.copy(core, tmp_path)
    os.truncate(copy, core.stat().st_size - PAGE)
    outcomes = shuffle(copy)
    assert "core_incomplete" in outcomes["stacks"][1] and "core_incomplete" in outcomes["census"][1]


def test_any_order_without_a_page(core, tmp_path):
    """The sweep has one page for each place in the code that reads."""
    stored = {page for _, address, size in Core(core).loaded()
              for page in range(address, address + size, PAGE)}
    pages = {}
    for command in [["stack", core, "--args"], ["report", core], ["methods", core, "Program:*"]]:
        for read in list_calls("READS", command, None, tmp_path)[1]:
            if read.value // PAGE * PAGE in stored:
                pages[read.callers] = read.value // PAGE * PAGE
    seen = set()
    for page in sample(sorted(set(pages.values())), 6):
        with Core(core).without(page, PAGE):
            seen |= {outcome for outcome, _ in shuffle(core).values()}
    assert "partial" in seen


def test_any_order_with_several_damaged_vtables(cores):
    core = cores["mono"]
    memory = Core(core)
    with contextlib.ExitStack() as damage:
        types = clrpeek_json("heap", core)["types"]
        for vtable in [int(each["id"], 16) for each in types[:20]]:
            damage.enter_context(memory.overwritten(vtable + VTABLE_DESCRIPTOR, b"A" * 8))
        found = [int(each["value"], 16)
                 for each in clrpeek_json("verify", core, status=4)["problems"]]
        assert len(found) == 20 and found == sorted(found)
        shuffle(core)


@pytest.mark.parametrize("runtime", [RUNTIMES[0], RUNTIMES[-1]], ids=str)
def test_a_type_that_is_too_deep_spoils_no_name_inside_it(runtime, keep):
    program = mono_program("nested", "pdb")
    target = keep(start_mono(program, runtime) if isinstance(runtime, mono.Mono)
                  else start(program, runtime))
    depths = [each["name"].count("Wrap<")
              for each in clrpeek_json("heap", target, status=3)["types"]]
    assert max(depths) == 50


def test_freed_answers_take_no_memory(core):
    def check():
        warm, freed, kept = map(int, ask("repeat", core).split())
        assert freed - warm < 1000 * 16, "a question leaves a block behind"
        assert kept - freed > 100_000, "the measure does not see answers"
    check()
    with without_a_type(core):
        check()


def test_lack_of_memory_spoils_no_other_target(cores):
    ask("starve", cores["dotnet"])


def test_cores_on_threads(cores):
    with with_a_damaged_object(cores["mono"]):
        said = ask("together", cores["dotnet"], cores["mono"], cores["dotnet"], cores["mono"])
    assert said.count("census complete") == said.count("census partial") == 2


def test_processes_on_threads(keep):
    targets = [keep(start_specimen(runtime)) for runtime in (RUNTIMES[0], RUNTIMES[-1])]
    assert ask("together", *targets) == ""
    assert [target.ask("alive") for target in targets] == ["alive", "alive"]


def test_json_gives_each_warning_a_code(core, tmp_path):
    assert clrpeek_json("heap", core)["diagnostics"] == []
    address = instances(core, "Parcel")[0]
    with with_a_damaged_object(core):
        answer = clrpeek_json("heap", core, status=3)
    assert answer["diagnostics"] == [
        {"code": "heap_damaged", "text": answer["warnings"][0], "address": hex(address)}]

    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(answer))
    assert [each["code"] for each in clrpeek_json("diff", saved, core, status=3)["diagnostics"]
            ] == ["heap_damaged"]


def test_codes_are_documented():
    table = re.findall(r'\{"(\w+)", CP_DOMAIN_\w+, "(\w+)"\}',
                       (CHECKOUT / "src/base/notes.c").read_text())
    page = (CHECKOUT / "docs/diagnostics.md").read_text()
    assert table and table == re.findall(r"^\| `(\w+)` \| `(\w+)` \|", page, re.MULTILINE)
