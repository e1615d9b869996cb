"""`clrpeek requests`, and `report` on a service with real clients and a real PostgreSQL."""

import collections
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (LATEST, NEWEST, THOROUGH, Target, clrpeek, clrpeek_json, core_of, mono_program,
                     start, wait_until)
from harness.browser import chromium
from harness.cores import crash_core
from harness.depot import SETTINGS, backends, line_of, start_depot
from harness.real_programs import start_powershell
from harness.target import samples
from harness.workloads import roslyn_command, write_many_classes

SECRET = "4111-secret"
ANY = (0, 3)


@pytest.fixture(scope="module")
def ports():
    with backends() as started:
        yield started


def waits(answer):
    return collections.Counter(
        (each["method"], each["path"], each["protocol"], each.get("frame", {}).get("line"),
         each["waits_for"]["kind"], each["waits_for"].get("peer")) for each in answer["requests"])


def await_waits(depot, **counts):
    """Until so many requests wait for each kind of thing, and none is still connecting."""
    def found():
        answer = clrpeek_json("requests", depot, status=ANY)
        return collections.Counter(
            "connecting" if "a new " in str(each["waits_for"]) else
            each["waits_for"]["kind"].replace("-", "_") for each in answer["requests"])

    wait_until(lambda: found() == counts, f"requests wait: {counts}")
    # If requests block every worker, the pool is truly starved until it has added one.
    depot.get("/label/0")
    depot.target.wait_parked()  # one that wants a lock spins first, which a report would see


@pytest.fixture(scope="module", params=NEWEST if THOROUGH else [NEWEST[0], NEWEST[-1]], ids=str)
def hung(request, ports):
    with start_depot(request.param, ports) as depot:
        depot.began = time.monotonic()
        depot.leave("GET", f"/quote/1?card={SECRET}", 12)
        depot.leave_http2(["/quote/2", "/quote/2"])
        depot.leave("POST", "/reserve/3", 4)
        depot.leave("GET", "/invoice/4", 2)
        await_waits(depot, http=14, database=6)
        depot.arrived = time.monotonic()
        yield depot


def test_each_request_and_what_it_waits_for(hung, ports, keep):
    upstream, postgres = (f"127.0.0.1:{ports[name]}" for name in ["upstream", "postgres"])
    expected = {
        ("GET", "/quote/1", "HTTP/1.1", line_of("quote"), "http", upstream): 12,
        ("GET", "/quote/2", "HTTP/2", line_of("quote"), "http", upstream): 2,
        ("POST", "/reserve/3", "HTTP/1.1", line_of("reserve"), "database", postgres): 4,
        ("GET", "/invoice/4", "HTTP/1.1", line_of("invoice"), "database",
         f"127.0.0.1:{ports['sql_server']}"): 2}
    least = time.monotonic() - hung.arrived
    answer = clrpeek_json("requests", hung, status=ANY)
    most = time.monotonic() - hung.began
    assert waits(answer) == expected
    # The kernel counts in ticks.
    assert all(least - 0.02 <= each["age_ms"] / 1000 <= most + 0.02 for each in answer["requests"])
    assert [each["count"] for each in answer["waits"]] == [14, 4, 2]

    from_core = clrpeek_json("requests", keep(core_of(hung.target)), status=ANY)
    assert waits(from_core) == expected
    assert not any("age_ms" in each for each in from_core["requests"])


def test_chains_are_joined_through_mvc_and_counted_by_line(hung):
    answer = clrpeek_json("async", hung, status=ANY)
    counts = {place["frame"]["line"]: place["count"] for place in answer["places"]}
    assert counts == {line_of("quote"): 14, line_of("reserve"): 4, line_of("invoice"): 2}
    for chain in answer["chains"]:
        methods = [frame.get("method", "") for frame in chain["frames"]]
        if any(method.startswith("Depot.Counter.") for method in methods):
            assert any(".ProcessRequests" in method for method in methods)


def test_queries_headers_and_sql_only_when_asked(hung):
    for command in ["requests"], ["requests", "--json"], ["report", "--wait", 0, "--json"]:
        assert SECRET not in clrpeek(*command, hung, status=(*ANY, 4)).stdout
    answer = clrpeek_json("requests", hung, "--strings", status=ANY)
    by_path = {each["path"]: each for each in answer["requests"]}
    assert by_path["/quote/1"]["query"] == f"?card={SECRET}"
    assert {"name": "X-Key", "value": SECRET} in by_path["/quote/1"]["headers"]
    assert by_path["/reserve/3"]["waits_for"]["sql"] == f"select pg_sleep(1000), '{SECRET}'"
    assert by_path["/invoice/4"]["waits_for"]["sql"] == f"select '{SECRET}'"


def test_old_requests_are_the_verdict(hung, ports):
    time.sleep(max(0, hung.arrived + 5.1 - time.monotonic()))
    core = hung.target.scratch / "core"
    clrpeek("dump", hung, "-o", core)
    for subject in hung, core:
        answer = clrpeek_json("report", subject, "--wait", 0.1, status=4)
        (verdict,) = answer["verdicts"]
        first, second = verdict["text"].split("; ")
        assert first.startswith("14 requests have waited up to ") and first.endswith(
            f"127.0.0.1:{ports['upstream']} in Depot.Counter.Quote (Program.cs:{line_of('quote')})")
        assert second.startswith("4 requests ") and "a PostgreSQL command" in second
        assert [note["kind"] for note in answer["notes"]] == ["heap"]
    core.unlink()
    verdicts = clrpeek("report", hung, "--wait", 0.1, status=4).stdout.split("====")[0]
    assert len(verdicts.splitlines()) <= 24


@pytest.mark.parametrize("action, count, waiting, kind, words", [
    ("borrow", 9, {"connection_pool": 3}, "pool", ["limit is 6", "Depot.Counter.unfinished"]),
    ("peek", 7, {"connection_pool": 5}, "pool", ["limit is 2", "Depot.Counter.unread"]),
    ("audit", 3, {"lock": 2, "delay": 1}, "requests", ["2 requests", "Depot.Counter.ledger"]),
])
def test_an_incident(action, count, waiting, kind, words, ports, keep):
    depot = keep(start_depot(LATEST, ports))
    depot.leave("GET", f"/{action}/1", count)
    await_waits(depot, **waiting)
    verdict = clrpeek_json("report", depot, "--wait", 0.15, status=4)["verdicts"][0]
    assert verdict["kind"] == kind
    for expected in [*words, f"Program.cs:{line_of(action)})"]:
        assert expected in verdict["text"]


def test_starvation_is_placed_in_the_action(ports, keep):
    depot = keep(start_depot(LATEST, ports))
    depot.leave("GET", "/legacy/1", 200)
    wait_until(lambda: clrpeek_json("threads", depot, status=(*ANY, 4))["thread_pool"]["starved"]
               and not depot.target.wait_parked(), "the pool starves")
    verdict = clrpeek_json("report", depot, "--wait", 0.15, status=4)["verdicts"][0]
    assert verdict["kind"] == "starvation"
    assert re.search(r"of them in Depot\.Counter\.Legacy(,| \(Program\.cs:)", verdict["text"])


def test_a_scope_that_keeps_services_and_a_host_that_will_not_stop(ports, keep):
    depot = keep(start_depot(LATEST, ports))
    depot.get("/pack/1")
    (verdict,) = clrpeek_json("report", depot, "--wait", 0.15, status=4)["verdicts"]
    assert verdict["kind"] == "leak" and "mostly Depot.Crate" in verdict["text"]

    depot.target.process.send_signal(signal.SIGTERM)
    assert depot.target.read_line() == "stopping"
    depot.target.wait_parked()
    verdict = clrpeek_json("report", depot, "--wait", 0.15, status=4)["verdicts"][0]
    assert verdict["kind"] == "shutdown" and f"Program.cs:{line_of('stop')})" in verdict["text"]


def test_a_cache_that_only_grows_and_then_a_native_leak(ports, keep):
    depot = keep(start_depot(LATEST, ports))
    depot.get("/remember/1100")
    with depot.under_load(1, "/remember/5"):
        answer = clrpeek_json("report", depot, "--wait", 0.3, status=4)
    (verdict,) = answer["verdicts"]
    assert verdict["kind"] == "leak" and "Depot.Offer items" in verdict["text"]
    assert verdict["text"].startswith("A leak: Depot.Catalog.offers only grows")
    assert {each["holder"]: each.get("bound") for each in answer["runtime"]["growth"]
            if each.get("holder", "").startswith("Depot.Catalog.")} == {
        "Depot.Catalog.offers": None, "Depot.Catalog.expiring": "expiry",
        "Depot.Catalog.limited": "limit"}

    depot.get("/label/1000")
    (verdict,) = clrpeek_json("report", depot, "--wait", 0.15, status=4)["verdicts"]
    assert verdict["kind"] == "native-memory" and "1,000 blocks of 96.0 KB" in verdict["text"]


def test_a_librarys_cache_goes_by_the_users_field(ports, keep):
    """Its shortest root path leads through the container of services."""
    depot = keep(start_depot(LATEST, ports))
    depot.get("/remember/20000")
    suspects = clrpeek_json("heap", depot, "--retained", "--exact", status=ANY)["suspects"]
    (cache,) = [each for each in suspects if each.get("user_type") == "Depot.Offer"]
    assert cache["holder"] == "Depot.Catalog.offers"


def test_an_export_that_keeps_the_collector_busy(ports, keep):
    depot = keep(start_depot(LATEST, ports))
    depot.leave("GET", "/export/1")
    wait_until(lambda: "Counter.Export" in clrpeek("stack", depot, status=ANY).stdout, "it exports")
    answer = clrpeek_json("report", depot, "--wait", 0.3, status=4)
    verdict = answer["verdicts"][0]
    assert verdict["kind"] == "gc"
    assert "1 thread was at work in Depot.Counter.Export" in verdict["text"]
    assert answer["collections"]["count"] >= answer["collections"]["full"] >= 3


def test_a_crash_in_an_async_void_method(ports, keep):
    _, core = keep(crash_core("depot", LATEST, *ports.values(), "/notify/1", env=SETTINGS))
    (verdict,) = clrpeek_json("report", core, status=4)["verdicts"]
    assert verdict["kind"] == "crash"
    for expected in ["KeyNotFoundException", f"FindHook (Program.cs:{line_of('notify')})",
                     "an async void method"]:
        assert expected in verdict["text"]


def test_the_page(ports, keep, tmp_path):
    depot = keep(start_depot(LATEST, ports))
    depot.leave("GET", "/quote/1", 5)
    depot.leave("GET", "/audit/%3Cimg%20src=x%3E", 1)
    depot.leave("GET", "/audit/1", 3)
    await_waits(depot, http=5, lock=2, delay=1)
    page = tmp_path / "report.html"
    clrpeek("report", depot, "--wait", 0.15, "--html", page, status=4)
    assert SECRET not in page.read_text()
    browser = keep(chromium())
    browser.get(page.as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    tops = [find(each)[0].rect["y"] for each in
            [".verdict", "#figures", "#stalls", "#waits", "#treemap", "#search"]]
    assert tops == sorted(tops) and tops[2] < 1000
    assert find("#stalls tbody tr")[0].text.startswith("5 requests")
    boxes = [box.get_attribute("title") for box in find("#waits div")]
    assert "Depot.Counter.ledger" in boxes
    assert f"an HTTP call to 127.0.0.1:{ports['upstream']}" in boxes

    labels = [box.text for box in find("#treemap div")]
    assert sum("ConcurrentDictionary" in label or "Node" in label or "Tables" in label
               for label in labels[:4]) == 1
    assert any(label.startswith("10,000 \u00d7 Crate") for label in labels[:4])

    def shown_lines(word):
        return browser.execute_script(
            "return [...document.querySelectorAll('.stack pre')].filter(e => e.textContent"
            ".includes(arguments[0]) && !e.closest('details:not([open]), [hidden]')).length", word)

    assert not shown_lines("ControllerActionInvoker") and shown_lines("Program.Main")
    find("#search")[0].send_keys("controlleractioninvoker")
    assert shown_lines("ControllerActionInvoker") and not shown_lines("Program.Main")
    assert not find("img") and browser.get_log("browser") == []


def assert_healthy(subject, count):
    kinds = [verdict["kind"] for _ in range(count)
             for verdict in clrpeek_json("report", subject, status=ANY)["verdicts"]]
    assert set(kinds) <= {"nothing", "inconclusive"}
    print(collections.Counter(kinds))
    return kinds


REPORTS = 40 if THOROUGH else 1


def test_a_healthy_service_has_no_finding(ports, keep):
    depot = keep(start_depot(LATEST, ports))
    # While it still compiles what its first request ran, a read may be partial.
    kinds = []
    for _ in samples(REPORTS, lambda: "nothing" in kinds):
        kinds += assert_healthy(depot, 1)
    with depot.under_load():
        assert_healthy(depot, REPORTS)


def test_powershell_has_no_finding(keep, tmp_path):
    assert_healthy(keep(start_powershell(tmp_path)), REPORTS)


def test_a_batch_job_has_no_finding(keep):
    program = mono_program("incidents", "pdb")
    assert_healthy(keep(start(program, LATEST, "ComputesInParallel", parked=False)), REPORTS)


def test_roslyn_has_no_finding(tmp_path):
    command = [*roslyn_command(tmp_path), write_many_classes(tmp_path, 60_000)]
    for _ in range(REPORTS):
        with Target(command, {"DOTNET_GCHeapHardLimit": "0x80000000"}) as compiler:
            wait_until(lambda: "CodeAnalysis.CSharp" in Path(f"/proc/{compiler}/maps").read_text(),
                       "it compiles")
            assert_healthy(compiler, 1)
