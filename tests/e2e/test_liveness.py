"""What `why` calls alive is what then survives a collection, also where no usual root holds it."""

import json

import pytest

import cpus
import mono
from harness import LATEST, clrpeek, clrpeek_json, core_of, start, start_mono


def root_of(target, subject, **options):
    """None for garbage."""
    answer = clrpeek_json("why", target, subject, **options)
    assert answer["status"] == ("rooted" if answer["paths"] else "unrooted")
    return answer["paths"][0]["root"] if answer["paths"] else None


def survivors(target):
    return set(json.loads(target.ask("collect")))


def test_frozen_objects_are_alive(runtime, keep):
    target = keep(start("holders", runtime))
    literal = hex(target.info["facts"]["literal"])
    assert root_of(target, literal)["name"] == "a frozen object"
    assert root_of(target, "Dropped") is None
    for entry in clrpeek_json("heap", target, "--retained")["types"]:
        assert entry["live_count"] >= entry["generations"].get("frozen", {"count": 0})["count"]
    assert survivors(target) == {"String"}


@pytest.mark.parametrize("is_conservative", [False, True])
def test_number_on_a_stack_holds_only_under_a_conservative_collector(runtime, is_conservative,
                                                                     keep):
    target = keep(start("holders", runtime,
                        env={"DOTNET_gcConservative": str(int(is_conservative))}))
    root = root_of(target, "InStackWord")
    if is_conservative:
        assert (root["method"], root["conservative"]) == ("Program.HoldAsNumber()", True)
    assert (root is not None) == ("InStackWord" in survivors(target)) == is_conservative


def test_handle_of_a_com_wrapper_is_uncertain(runtime, keep):
    target = keep(start("holders", runtime))
    assert not any(root.get("uncertain") for root in clrpeek_json("roots", target)["roots"])
    target.ask("wrap")
    target.wait_parked()
    uncertain = [root for root in clrpeek_json("roots", target, status=3)["roots"]
                 if root.get("uncertain")]
    assert [root["handle_kind"] for root in uncertain] == ["ref-counted"]
    assert root_of(target, "Wrapped", status=3) == uncertain[0]
    assert "(uncertain: native code" in clrpeek("why", target, "Wrapped", status=3).stdout
    assert "COM wrapper" in clrpeek("heap", target, "--retained", status=3).stderr
    assert root_of(target, "Wrappers")["kind"] == "static"


@pytest.mark.parametrize("sgen", [*mono.SGEN, mono.WITH_SYMBOLS], ids=str)
def test_toggle_references(sgen, keep):
    target = keep(start_mono("holders", sgen))
    kinds = {root["type"]: root["handle_kind"] for root in clrpeek_json("roots", target)["roots"]
             if root.get("handle_kind", "").startswith("toggle")}
    assert kinds == {"StrongToggle": "toggle-strong", "WeakToggle": "toggle-weak"}
    assert root_of(target, "StrongToggle") and not root_of(target, "WeakToggle")
    assert survivors(target) & set(kinds) == {"StrongToggle"}


@pytest.mark.parametrize("sgen", mono.VERSIONS, ids=str)
def test_weak_table_that_is_garbage_holds_nothing(sgen, keep):
    target = keep(start_mono("holders", sgen))
    assert root_of(target, "InInnerTable") and not root_of(target, "InDeadTable")
    assert survivors(target) & {"InInnerTable", "InDeadTable"} == {"InInnerTable"}


@pytest.mark.parametrize("sgen", mono.VERSIONS, ids=str)
def test_vector_register_is_a_root(sgen, keep):
    # So that SGen takes the registers of a thread in native code too.
    target = keep(start_mono("holders", sgen, env={"MONO_THREADS_SUSPEND": "preemptive"}))
    target.lower_priority()
    target.ask("spin")
    clrpeek("dump", target, "-o", target.scratch / "core")
    for subject in target, target.scratch / "core", keep(core_of(target, "gcore")):
        assert root_of(subject, "InVectorRegister")["register"] == (
            "v5" if cpus.HOST == cpus.ARM64 else "xmm5")
    assert "InVectorRegister" in survivors(target)


@pytest.mark.parametrize("depth, limits", [(20, []), (40, ["levels down"]),
                                           (280, ["levels down", "further on"])])
def test_search_for_retained_memory_says_where_it_stops(depth, limits, keep, tmp_path):
    target = keep(start("holders", LATEST))
    target.ask(f"nest {depth}")
    target.wait_parked()
    is_whole = "further on" not in limits
    result = clrpeek("heap", target, "--html", tmp_path / "page.html", status=0 if is_whole else 3)
    assert [each for each in ("levels down", "further on") if each in result.stderr] == limits
