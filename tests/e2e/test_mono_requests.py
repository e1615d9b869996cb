"""HTTP calls on Mono, and the pools that they wait for."""

import pytest

import mono
from harness import THOROUGH, clrpeek_json, mono_program, start_mono, wait_until
from harness.depot import upstream

SOURCE = mono.PROGRAMS / "fetching/Program.cs"
MONOS = mono.VERSIONS if THOROUGH else mono.VERSIONS[:1]


def line_of(way):
    (number,) = (number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                 if line.endswith(f"// cause: {way}"))
    return number


def start_calls(runtime, way, path, expected, keep):
    """Returns once so many calls wait for each kind of thing, at their line and for their peer."""
    peer = f"127.0.0.1:{keep(upstream())}"
    target = keep(start_mono(mono_program("fetching", "pdb"), runtime, f"http://{peer}", way, path,
                             parked=False))

    def waits():
        return {each["waits_for"]["kind"]: each["count"]
                for each in clrpeek_json("requests", target, status=(0, 3))["waits"]
                if each["waits_for"].get("peer") == peer and each["frame"]["line"] == line_of(way)
                and "a new " not in each["waits_for"]["description"]}

    wait_until(lambda: waits() == expected, f"calls wait: {expected}")
    return target


@pytest.mark.parametrize("runtime", MONOS, ids=str)
@pytest.mark.parametrize("way", ["fetch", "await", "client"])
def test_calls_wait_for_a_peer_and_for_its_pool(runtime, way, keep):
    target = start_calls(runtime, way, "/never", {"http": 2, "connection-pool": 3}, keep)
    (pool,) = clrpeek_json("requests", target, status=(0, 3))["pools"]
    assert (pool["protocol"], pool["limit"], pool["users"], pool["waiters"]) == ("HTTP", 2, 2, 3)


@pytest.mark.parametrize("runtime", MONOS, ids=str)
def test_unread_responses_exhaust_a_service_point(runtime, keep):
    target = start_calls(runtime, "fetch", "/endless", {"connection-pool": 3}, keep)
    verdict = clrpeek_json("report", target, "--wait", 0.15, status=4)["verdicts"][0]
    assert verdict["kind"] == "pool"
    for expected in [f"Program.cs:{line_of('fetch')})", "its limit is 2", "Fetcher.unread keeps"]:
        assert expected in verdict["text"]
