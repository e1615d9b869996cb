"""Mono's objects, references and roots, beside SGen's own."""

from pathlib import Path

import pytest

import mono
from harness import Target, clrpeek, clrpeek_json, core_of, driver, mono_program, sgen, start_mono

BLOCK_SIZE, BLOCK_HEADER, BLOCK_STATE_OFFSET, BLOCK_UNSWEPT = 16384, 304, 4, 3
DESCRIPTOR_OFFSET = 8
# The profiler interface gives these in place of slots.
FINALIZER_QUEUES, EPHEMERONS = (1, 2), 3
# Both versions and both forms, at half the cost of all four.
ONE_OF_EACH = [mono.Mono("6.8", "embedded"), mono.VERSIONS[-1]]


def number(text):
    return int(text, 16)


def assert_walk_is_sgens(target):
    ours, listed = sgen.walked_by_clrpeek(target)
    sgen.assert_same_objects(ours, sgen.walked_by_sgen(target))
    return listed


def counts(source, **options):
    return {row["name"]: row["count"] for row in clrpeek_json("heap", source, **options)["types"]}


@pytest.mark.parametrize("runtime", [*mono.SGEN, mono.WITH_SYMBOLS], ids=str)
def test_objects_and_references_are_sgens(runtime, keep):
    target = keep(start_mono("objects", runtime))
    listed = assert_walk_is_sgens(target)
    assert {each.generation for each in listed.values()} == {"nursery", "major", "large"}
    vtables = {each.vtable for each in listed.values()}
    forms = {sgen.peek(target, vtable + DESCRIPTOR_OFFSET) & 7 for vtable in vtables}
    assert forms == {1, 2, 3, 4, 5, 6, 7}

    total = clrpeek_json("heap", target)
    walked = sgen.walked_by_sgen(target).values()
    assert (total["objects"], total["bytes"]) == (len(walked), sum(each.size for each in walked))
    found, facts = {row["name"]: row["count"] for row in total["types"]}, target.info["facts"]
    assert (found["Shop.Node"], found["Shop.Young"]) == (facts["chain"], facts["young"])
    assert found["Shop.Wide[]"] == found["byte[,]"] == 3


@pytest.mark.parametrize("runtime, variable, value", [
    (mono.DEBIAN, "MONO_GC_PARAMS", "minor=split"),
    (mono.VERSIONS[-1], "MONO_GC_PARAMS", "minor=split,major=marksweep,nursery-size=128k"),
    (mono.VERSIONS[-1], "MONO_GC_PARAMS", "major=marksweep-conc-par,minor=simple-par"),
    (mono.DEBIAN, "MONO_GC_DEBUG", "nursery-canaries"),
], ids=str)
def test_other_settings_of_the_collector(runtime, variable, value, keep):
    assert_walk_is_sgens(keep(start_mono("objects", runtime, env={variable: value})))


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_the_dead_of_unswept_blocks_are_left_out(runtime, keep):
    target = keep(start_mono("objects", runtime, env={"MONO_GC_PARAMS": "no-concurrent-sweep"}))
    assert target.ask("kill") == "done"
    target.wait_parked()
    ours, listed = sgen.walked_by_clrpeek(target)
    survivor = number(clrpeek_json("show", target, "Shop.Dead")["objects"][0]["object"])
    vtable = listed[survivor].vtable
    blocks = {address - address % BLOCK_SIZE for address, each in listed.items()
              if each == (vtable, "major")}
    slots = [slot for block in blocks
             if sgen.peek(target, block + BLOCK_STATE_OFFSET, 4) == BLOCK_UNSWEPT
             for slot in range(block + BLOCK_HEADER, block + BLOCK_SIZE - 7,
                               sgen.peek(target, block, 2))]
    dead = [slot for slot in slots if slot not in ours and sgen.peek(target, slot) == vtable]
    assert len(dead) > 900, "the dead should still lie in their slots"
    sgen.assert_same_objects(ours, sgen.walked_by_sgen(target))


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_an_unloaded_domain_leaves_only_its_proxies(runtime, keep):
    target = keep(start_mono("objects", runtime))
    assert target.ask("unload") == "done"
    target.wait_parked()
    found = counts(target)
    assert "Shop.InOtherDomain" not in found
    assert "System.Runtime.Remoting.Proxies.TransparentProxy" in found
    assert clrpeek_json("verify", target)["problems"] == []
    assert_walk_is_sgens(target)


@pytest.fixture(scope="module", params=ONE_OF_EACH, ids=str)
def collected(request):
    """A target after a collection, the roots that SGen reported in it, and ours."""
    with start_mono("objects", request.param) as target:
        reported = sgen.collect(target)
        roots = clrpeek_json("roots", target)["roots"]
        # SGen reports every word of a conservative root, even one that points outside the heap.
        objects = sgen.walked_by_sgen(target)
        yield target, [(slot, held) for slot, held in reported if held in objects], roots


def stack_of(target, slot):
    """The mapping that holds a slot."""
    for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines():
        start, end = map(number, line.split()[0].split("-"))
        if start <= slot < end:
            return range(start, end)
    raise LookupError(hex(slot))


def test_roots_are_sgens(collected):
    target, reported, roots = collected

    def objects(key="object", **wanted):
        return sorted(number(root[key]) for root in roots
                      if all(root.get(name) == value for name, value in wanted.items()))

    assert objects(kind="finalizer") == sorted(
        held for slot, held in reported if slot in FINALIZER_QUEUES)
    assert objects("dependent", handle_kind="dependent") == sorted(
        held for slot, held in reported if slot == EPHEMERONS)

    # SGen names only the stack that a stack root is on.
    stacks = {root["tid"]: stack_of(target, number(root["slot"])) for root in roots
              if root["kind"] == "stack" and "slot" in root and "transition" not in root}
    for thread in target.info["threads"]:
        theirs = {held for slot, held in reported if slot in stacks[thread["tid"]]}
        assert set(objects(kind="stack", tid=thread["tid"])) == theirs

    theirs = {(slot, held) for slot, held in reported
              if slot > EPHEMERONS and not any(slot in stack for stack in stacks.values())}
    ours = {(number(root["slot"]), number(root["object"])) for root in roots
            if root["kind"] not in ("stack", "finalizer")
            and root.get("handle_kind", "strong") in ("strong", "pinned")}
    assert ours == theirs


def test_roots_are_named(collected):
    target, _, roots = collected
    tids = {thread["name"]: thread["tid"] for thread in target.info["threads"]}

    def assert_holds(type_name, **wanted):
        holders = [root for root in roots if root["type"] == type_name]
        assert any(wanted.items() <= root.items() for root in holders), holders

    assert_holds("Shop.Node", kind="static", name="Shop.Cache.chain", conservative=False)
    assert_holds("Shop.InStaticStruct", kind="static", name="Shop.Cache.pair.item")
    assert_holds("Shop.InGenericStatic", kind="static", name="Shop.Cache<string>.only")
    assert_holds("Shop.InOtherDomain", kind="static", name="Shop.Cache.entries")
    assert_holds("Shop.InContextStatic", kind="static", name="Shop.Cache.inContext")
    assert_holds("Shop.InThreadStatic", kind="thread-static", name="Shop.Cache.current",
                 tid=tids["statics"])
    assert_holds("Shop.InThreadStaticStruct", kind="thread-static",
                 name="Shop.Cache.currentPair.item", tid=tids["statics"])
    assert_holds("Shop.InStrongHandle", handle_kind="strong", pinned=False)
    assert_holds("ushort[]", handle_kind="pinned", pinned=True)
    assert_holds("Shop.Watched", handle_kind="weak-short")
    assert_holds("Shop.Watched", handle_kind="weak-long")
    assert_holds("Shop.EphemeronKey", handle_kind="dependent", dependent_type="Shop.EphemeronValue")
    assert_holds("Shop.InNativeRoot", kind="runtime", name="Host Table", conservative=True)
    assert_holds("Shop.OnStack", kind="stack", tid=tids["stack"], method="Program.HoldOnStack()")
    assert_holds("Shop.BehindInteriorPointer", kind="stack", tid=tids["interior"], interior=True)

    doomed = [root for root in roots
              if root["type"] == "Shop.Doomed" and root["kind"] == "finalizer"]
    assert len(doomed) == target.info["facts"]["doomed"]
    assert all(root["conservative"] for root in roots if root["kind"] == "stack")
    assert all("name" in root for root in roots if root["kind"] in ("static", "thread-static"))


def test_roots_in_native_frames_have_the_names_that_stack_gives(collected):
    target, _, roots = collected
    names = {frame["pc"]: frame.get("method")
             for thread in clrpeek_json("stack", target)["threads"]
             for frame in thread["frames"] if frame["kind"] == "native"}
    native = [root for root in roots if root.get("pc") in names]
    assert [root.get("method") for root in native] == [names[root["pc"]] for root in native]
    assert any("method" in root for root in native)


def test_statics_are_found_by_name(collected):
    target, _, roots = collected
    tid = next(thread["tid"] for thread in target.info["threads"] if thread["name"] == "statics")
    held = {root["type"]: number(root["object"]) for root in roots if "name" in root}

    def value_of(*query):
        return number(driver("find_static", target, "Shop.Cache", *query).stdout.split()[0])

    assert value_of("chain") == held["Shop.Node"]
    assert value_of("current", tid) == held["Shop.InThreadStatic"]
    assert "Shop.Cache.absent" in driver("find_static", target, "Shop.Cache", "absent",
                                         status=1).stderr


def answers(source):
    """What the commands say, less what only a live process has."""
    def without_context(answer):
        left_out = {"target", "memory", "warnings", "diagnostics"}
        return {key: answer[key] for key in answer.keys() - left_out}

    roots = clrpeek_json("roots", source)["roots"]
    return (sgen.walked_by_clrpeek(source), roots,
            *(without_context(clrpeek_json(command, source, *arguments))
              for command, *arguments in (["heap", "--retained"], ["why", "Shop.InStatic"],
                                          ["show", "Shop.Order"], ["verify"])))


@pytest.mark.parametrize("runtime", ONE_OF_EACH, ids=str)
def test_a_dump_gives_the_answers_of_the_process(runtime, keep):
    target = keep(start_mono("objects", runtime))
    core = target.scratch / "core"
    with target.stopped():
        clrpeek("dump", target, "-o", core)
        assert answers(core) == answers(target)


def test_a_dump_without_the_heap_has_stacks_and_a_partial_heap(keep):
    target = keep(start_mono("objects", mono.DEBIAN))
    core = target.scratch / "core"
    clrpeek("dump", target, "-o", core, "--no-heap")
    assert "Program.HoldOnStack()" in clrpeek("stack", core, status=(0, 3)).stdout
    assert counts(core, status=3).get("Shop.Node", 0) < target.info["facts"]["chain"] // 10


def test_a_core_from_gdb_gives_the_answers_of_the_process(keep):
    target = keep(start_mono("objects", mono.DEBIAN))
    with target.stopped():
        assert answers(keep(core_of(target, "gcore"))) == answers(target)


def test_the_stack_of_a_crashing_thread_is_scanned(keep):
    target = keep(start_mono("objects", mono.DEBIAN, env={"MONO_DEBUG": "suspend-on-native-crash"}))

    def held_by_main():
        return {root["object"] for root in clrpeek_json("roots", target)["roots"]
                if root["kind"] == "stack" and root["tid"] == target.pid and "slot" in root}

    before = held_by_main()
    target.send("poke 0 00")
    while "suspending" not in target.read_line():
        pass
    assert before and before <= held_by_main()


@pytest.mark.parametrize("command", [["heap"], ["roots"], ["verify"], ["why", "Shop.Node"],
                                     ["show", "Shop.Node"]], ids=lambda words: words[0])
def test_boehm_is_refused(command, boehm):
    result = clrpeek(command[0], boehm, *command[1:], status=1)
    assert "Boehm collector is not supported" in result.stderr and not result.stdout


@pytest.fixture(scope="module")
def boehm():
    with start_mono("many", mono.BOEHM, 10) as target:
        yield target


def test_boehm_can_be_dumped(boehm):
    clrpeek("dump", boehm, "-o", boehm.scratch / "core")
    assert "Boehm" in clrpeek("heap", boehm.scratch / "core", status=1).stderr


def assert_real_program(target, a_type):
    target.wait_parked()
    assert a_type in counts(target)
    assert clrpeek_json("verify", target)["problems"] == []
    assert clrpeek_json("why", target, a_type)["paths"]
    assert_walk_is_sgens(target)


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_mcs_while_it_compiles(runtime, keep):
    folder = mono_program("objects").parent
    sources = [*(mono.PROGRAMS / "objects").glob("*.cs"), *mono.COMMON.glob("*.cs")]
    command = runtime.command(runtime.prefix / "lib/mono/4.5/mcs.exe", "-unsafe", "-out:x.exe",
                              *sources, options=["--profile=collector:3000"])
    target = keep(Target(command, {"LD_LIBRARY_PATH": str(folder)}))
    target.wait_ready()
    assert_real_program(target, "Mono.CSharp.Method")


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_the_csharp_shell(runtime, keep):
    program = mono_program("objects")
    script = ('class Emitted { public string word = "made"; } var kept = new Emitted(); '
              'System.GC.Collect(); System.Console.WriteLine("READY"); Program.Serve();')
    command = runtime.command(runtime.prefix / "lib/mono/4.5/csharp.exe", f"-r:{program}")
    target = keep(Target(command))
    target.send(script.replace("} ", "}\n"))
    target.wait_ready()
    assert_real_program(target, "Emitted")
    assert "made" in clrpeek("show", target, "Emitted").stdout
