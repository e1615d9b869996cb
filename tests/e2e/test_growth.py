"""`report` on collections that only grow, on their healthy twins, and on Mono's heap limit."""

import pytest

import mono
from harness import LATEST, NEWEST, THOROUGH, clrpeek, clrpeek_json, mono_program, start, start_mono

DOTNETS = NEWEST if THOROUGH else [LATEST]
MONOS = mono.VERSIONS if THOROUGH else mono.VERSIONS[:1]
BOTH = [*DOTNETS, *MONOS]
ONE = BOTH if THOROUGH else DOTNETS


def launch(runtime, case, **options):
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    return starter(mono_program("growing", "pdb"), runtime, case, parked=False, **options)


def watch(target, status):
    return clrpeek_json("report", target, "--wait", 0.3, status=status)


def rising(answer):
    return {each["holder"]: each for each in answer["runtime"]["growth"] if "holder" in each}


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_each_kind_of_collection_is_seen_to_grow(runtime, keep):
    answer = watch(keep(launch(runtime, "Leaks")), 4)
    found = rising(answer)
    assert {holder: each["item_type"] for holder, each in found.items()
            if each["course"] == "grows"} == {
        "Shop.visits": "Visit", "Archive.sessions": "Session", "Shop.tickets": "Ticket",
        "Shop.receipts": "Receipt", "Shop.names": "string",
        **{f"Shop.{name}": "Item" for name in "bag queue stack linked sorted table".split()}}
    # They all get an item in each step, so each count is one that the others had meanwhile.
    counts = [(each["first_count"], each["last_count"]) for each in found.values()]
    assert 1100 <= min(counts)[0] and max(counts)[0] < min(last for _, last in counts)

    verdict = answer["verdicts"][0]
    visits = verdict["evidence"][0]["growth"]
    rate = (visits["last_count"] - visits["first_count"]) * 60_000 // visits["span_ms"]
    assert verdict["kind"] == "leak" and visits == found["Shop.visits"]
    assert verdict["text"].startswith(f"A leak: Shop.visits only grows, by {rate:,} Visit items")
    assert 1000 < visits["item_bytes"] < 1200


@pytest.mark.parametrize("runtime", ONE, ids=str)
def test_a_collection_is_found_again_after_it_has_moved(runtime, keep):
    answer = watch(keep(launch(runtime, "LeaksAndMoves")), 4)
    assert answer["collections"]["full"] > 0
    (verdict,) = (each for each in answer["verdicts"] if each["kind"] == "leak")
    assert verdict["text"].startswith("A leak: Archive.visits only grows")


@pytest.mark.parametrize("runtime", BOTH if THOROUGH else MONOS, ids=str)
def test_a_few_large_items(runtime, keep):
    verdict = watch(keep(launch(runtime, "LeaksPages")), 4)["verdicts"][0]
    assert verdict["text"].startswith("A leak: Shop.pages only grows")
    assert "byte[] items" in verdict["text"]


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_what_is_steady_bounded_drained_or_refilled_is_no_leak(runtime, keep):
    answer = watch(keep(launch(runtime, "IsHealthy")), (0, 3))
    assert not any(each["kind"] == "leak" for each in answer["verdicts"])
    fallen = " ".join(each["type"] for each in answer["runtime"]["growth"]
                      if each["course"] == "fell")
    assert "ConcurrentQueue<Receipt>" in fallen and "List<Visit>" in fallen
    assert rising(answer)["Shop.presized"]["bound"] == "room"
    (variable,) = (each for each in rising(answer).values() if "Stack<Draft>" in each["type"])
    assert "lasting" not in variable


@pytest.mark.parametrize("runtime", ONE, ids=str)
def test_a_job_may_gather_its_results(runtime, keep):
    answer = watch(keep(launch(runtime, "GathersResults")), (0, 3))
    results = rising(answer)["Shop.visits"]
    assert results["lasting"] and results["users"] and "bound" not in results


@pytest.mark.parametrize("runtime", [*mono.SGEN, mono.WITH_SYMBOLS] if THOROUGH else mono.VERSIONS,
                         ids=str)
def test_the_limit_of_monos_heap(runtime, keep):
    target = keep(launch(runtime, "NearsItsLimit", env={"MONO_GC_PARAMS": "max-heap-size=64m"}))
    core = target.scratch / "core"
    clrpeek("dump", target, "-o", core)
    for subject in target, core:
        answer = clrpeek_json("report", subject, "--wait", 0, status=4)
        assert answer["runtime"]["heap_limit"] == 64 << 20
        (verdict,) = answer["verdicts"]
        assert verdict["kind"] == "memory-limit" and "Shop.pages" in verdict["text"]
    core.unlink()


@pytest.mark.parametrize("runtime", MONOS, ids=str)
def test_a_soft_limit_is_no_hard_one(runtime, keep):
    settings = {"MONO_GC_PARAMS": "soft-heap-limit=64m,default-allowance-ratio=2"}
    answer = clrpeek_json("report", keep(launch(runtime, "NearsItsLimit", env=settings)),
                          "--wait", 0, status=(0, 3))
    assert "heap_limit" not in answer["runtime"]
