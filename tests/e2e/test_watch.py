"""`watch` on real programs. tests/unit has the timing of its triggers, and the folder's rules."""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import mono
import pytest
from harness import (CLRPEEK, LATEST, NEWEST, clrpeek, clrpeek_json, mono_program, start,
                     wait_until)
from harness.commands import run
from harness.cores import needs_mount_namespace
from harness.schemas import parse_answer
from harness.series import has_ended, sleeps_of, start_counted, watching

RUNTIMES = [*NEWEST, *mono.VERSIONS]
LOOKS = 25
AT_ONCE = ["--when", "descriptors>1", "--for", 0, "--cooldown", 0, "--interval", 0.01]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".watch-ledger")


def captures(target, folder, *options, status=0):
    """For a watch that ends by itself."""
    result = clrpeek("watch", target, "-o", folder, *AT_ONCE, *options, status=status)
    return [parse_answer("watch", line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("version", RUNTIMES, ids=str)
def test_a_healthy_program_gets_no_capture_and_no_stop(version, keep, tmp_path):
    target = keep(start_counted(version))
    target.ask("work")
    target.wait_parked()
    sleeps = sleeps_of(target)
    conditions = ["memory>1GB", "heap>60MB", "heap-growth>1MB/1m", "memory-growth>20MB/1m",
                  "descriptors>90%", "cpu>6400%", "gc>1%", "starvation", "deadlock",
                  "request-age>1ms"]
    series = keep(watching(target, tmp_path, *(f"--when={each}" for each in conditions)))
    series.await_looks(2 * LOOKS)
    assert series.finish() == [] and names_in(tmp_path) == []
    assert sleeps_of(target) == sleeps and "never stopped it" in series.stderr()
    assert "'request-age>1ms' cannot fire before the process runs Kestrel" in series.stderr()


@pytest.mark.parametrize("condition, cause, reason", [
    ("memory>75MB", "keep 70", "The memory in use is "),
    ("heap>50%", "keep 70", "of the limit of 128.0 MB"),
    ("heap-growth>30MB/10m", "keep 40", "The old part of the heap grew from "),
    ("memory-growth>30MB/10m", "keep 40", "The memory in use grew from "),
    ("cpu>1%", "spin 1", "% of a CPU for "),
    ("gc>1%", "collecting 1", "% of the time has gone to collections"),
])
def test_each_counter_fires(condition, cause, reason, keep, tmp_path):
    target = keep(start_counted(LATEST))
    series = keep(watching(target, tmp_path, "--when", condition, "--count", 1, "--do", "profile",
                           "--duration", 0.01))
    target.ask(cause)
    (capture,) = series.finish(by=None)
    assert capture["condition"] == condition and reason in capture["reason"]
    assert capture["held_us"] >= 100_000 and capture["process"]["pid"] == target.pid


@pytest.mark.parametrize("version", RUNTIMES, ids=str)
def test_a_deadlock_is_captured(version, keep, tmp_path):
    target = keep(start_counted(version))
    target.ask("deadlock")
    series = keep(watching(target, tmp_path, "--when", "deadlock", "--count", 1))
    (capture,) = series.finish(by=None)
    assert capture["reason"].startswith("2 threads are deadlocked") and capture["complete"]
    (report,) = capture["files"]
    assert report["finding"] and "eadlock" in report["verdict"]
    assert report["verdict"] in Path(report["path"]).read_text()


@pytest.mark.parametrize("version", [NEWEST[0], NEWEST[-1], mono.CONDA], ids=str)
@pytest.mark.parametrize("kind", ["joins", "tasks", "mutexes", "writers", "constructors"])
def test_each_kind_of_wait_gives_a_sign(kind, version, keep, tmp_path):
    target = keep(start_counted(version))
    target.ask(kind)
    series = keep(watching(target, tmp_path, "--when", "deadlock", "--count", 1, "--do", "profile",
                           "--duration", 0.01))
    (capture,) = series.finish(by=None)
    assert capture["reason"].startswith("2 threads ") and "deadlocked" in capture["reason"]


def test_a_long_wait_for_a_lock_is_no_deadlock_and_hides_none(keep, tmp_path):
    target = keep(start_counted(LATEST))
    target.ask("contend")
    target.wait_parked()
    sleeps = sleeps_of(target)
    series = keep(watching(target, tmp_path, "--when", "deadlock", "--count", 1))
    wait_until(lambda: sleeps_of(target) > sleeps, "a check has stopped the program")
    series.await_looks(LOOKS)
    assert names_in(tmp_path) == []
    target.ask("deadlock")
    (capture,) = series.finish(by=None)
    assert capture["kind"] == "deadlock"


@pytest.mark.parametrize("version", [NEWEST[0], NEWEST[-1], mono.DEBIAN], ids=str)
def test_starvation_is_captured(version, keep, tmp_path):
    target = keep(start_counted(version))
    series = keep(watching(target, tmp_path, "--when", "starvation", "--count", 1,
                           "--do", "profile", "--duration", 0.01))
    target.ask("block 50")
    (capture,) = series.finish(by=None)
    assert capture["reason"].startswith("The thread pool is starved")
    assert capture["stats"]["thread_pool"]["queued"] > 0


def test_a_pool_that_computes_is_not_starved_and_is_not_stopped(keep, tmp_path):
    # The workers would all sleep while one of them recompiles their loop.
    target = keep(start_counted(LATEST, {"DOTNET_TieredCompilation": "0"}))
    target.ask("compute 50")
    target.lower_priority()
    series = keep(watching(target, tmp_path, "--when", "starvation"))
    series.await_looks(LOOKS)
    assert series.finish() == [] and "It made 0 closer checks" in series.stderr()


def address_of(server):
    host, port = server.info["facts"]["url"].removeprefix("http://").split(":")
    return host, int(port)


def test_an_old_request_is_captured_but_an_idle_connection_is_not(runtime, keep, tmp_path):
    server = keep(start("hung_web", runtime, parked=False))
    idle = keep(contextlib.closing(http.client.HTTPConnection(*address_of(server))))
    idle.request("GET", "/nowhere")
    assert idle.getresponse().status == 404
    keep(socket.create_connection(address_of(server)))
    series = keep(watching(server, tmp_path, "--when", "request-age>200ms", "--count", 1,
                           "--do", "profile", "--duration", 0.01))
    series.await_looks(LOOKS)
    assert names_in(tmp_path) == [] and "minutes late" not in series.stderr()
    # The request may grow old before it has been routed, and would then have no endpoint.
    with series.between_checks():
        hung = keep(socket.create_connection(address_of(server)))
        hung.sendall(b"GET /orders/7?key=secret HTTP/1.1\r\nHost: shop\r\n\r\n")
        server.ask("1")
    (capture,) = series.finish(by=None)
    assert capture["reason"].startswith("1 request has had no response for 200 ms or more.")
    assert "/orders/{id}" in capture["reason"] and "secret" not in capture["reason"]


def frame(kind, flags, stream, body):
    """Of HTTP/2; see RFC 9113, section 4.1."""
    return len(body).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + body


def test_a_request_is_found_on_a_connection_that_has_answered_since(keep, tmp_path):
    server = keep(start("hung_web", LATEST, parked=False,
                        env={"Kestrel__EndpointDefaults__Protocols": "Http2"}))
    client = keep(socket.create_connection(address_of(server)))
    headers, settings, ping, whole_request = 1, 4, 6, 5
    client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings, 0, 0, b"") +
                   frame(headers, whole_request, 1, b"\x82\x86\x04\x09/orders/7\x01\x04shop"))
    server.ask("1")
    client.sendall(frame(ping, 0, 0, b"12345678"))
    answered = b""
    while b"12345678" not in answered:
        answered += (more := client.recv(4096))
        assert more, "the server has closed the connection"
    wait_until(lambda: any(each.get("age_ms", 0) >= 200 for each in clrpeek_json(
        "requests", server, status=(0, 3))["requests"]), "the request is old")
    series = keep(watching(server, tmp_path, "--when", "request-age>200ms", "--count", 1,
                           "--do", "profile", "--duration", 0.01))
    (capture,) = series.finish(by=None)
    assert capture["kind"] == "request-age" and "it serves HTTP/2" in series.stderr()


def test_each_action_leaves_a_file_that_opens(keep, tmp_path):
    target = keep(start_counted(LATEST))
    folder = tmp_path / "new/folder"
    (capture,) = captures(target, folder, "--do", "report,dump", "--do", "profile", "--count", 1,
                          "--duration", 0.05)
    report, dump, profile = (Path(each["path"]) for each in capture["files"])
    assert names_in(folder) == sorted(path.name for path in (report, dump, profile))
    assert report.read_text().startswith(f"Process {target}") and not capture["files"][0]["finding"]
    assert clrpeek_json("stats", dump)["target"]["pid"] == target.pid
    assert dump.stat().st_mode & 0o77 == 0 and "<svg" in profile.read_text()
    dump.unlink()


def test_only_the_newest_files_stay_and_strangers_do(keep, tmp_path):
    target = keep(start_counted(LATEST))
    stranger = tmp_path / f"20200101T000000.000Z-{target}-descriptors.svg"
    stranger.write_text("mine")
    options = ["--do", "profile", "--duration", 0.01, "--max-files", 2]
    made = captures(target, tmp_path, *options, "--count", 3)
    made += captures(target, tmp_path, *options, "--count", 1)
    paths = [each["files"][0]["path"] for each in made]
    assert [each["removed"] for each in made] == [[], [], paths[:1], paths[1:2]]
    assert names_in(tmp_path) == [stranger.name, *map(os.path.basename, paths[2:])]


def test_a_dump_that_is_too_large_is_not_begun(keep, tmp_path):
    target = keep(start_counted(LATEST))
    sleeps = sleeps_of(target)
    (capture,) = captures(target, tmp_path, "--do", "dump", "--max-size", "1MB", "--count", 1,
                          status=3)
    assert "the captures may take only 1.0 MB" in capture["files"][0]["error"]
    assert not capture["complete"] and names_in(tmp_path) == [] and sleeps_of(target) == sleeps


def megabytes_needed(dump):
    return float(re.match(r"it takes (\S+) MB or more, and the captures", dump["error"])[1])


def test_a_dump_that_outgrows_its_room_is_dropped(keep, tmp_path):
    """The estimate, which a refusal tells, is a few megabytes less than the dump."""
    target = keep(start_counted(LATEST))
    (refused,) = captures(target, tmp_path, "--do", "dump", "--max-size", "1MB", "--count", 1,
                          status=3)
    room = megabytes_needed(refused["files"][0]) + 1
    (capture,) = captures(target, tmp_path, "--do", "dump,profile", "--duration", 0.01,
                          "--max-size", f"{room * 1024:.0f}KB", "--count", 1, status=3)
    dump, profile = capture["files"]
    assert megabytes_needed(dump) >= room - 0.1
    assert names_in(tmp_path) == [os.path.basename(profile["path"])]
    assert target.ask("collect") == "done"


def test_a_small_disk_is_not_filled(keep, tmp_path):
    needs_mount_namespace()
    target = keep(start_counted(LATEST))
    target.ask("keep 10")
    script = 'mount -t tmpfs -o size=4m none "$0" && exec "$@" -o "$0"'
    result = run("unshare", "--mount", "sh", "-c", script, tmp_path, CLRPEEK, "watch", target,
                 *AT_ONCE, "--do", "dump", "--count", 1, status=3)
    (dump,) = parse_answer("watch", result.stdout)["files"]
    assert "too little of the disk free" in dump["error"]


@pytest.mark.parametrize("version", [LATEST, mono.DEBIAN], ids=str)
def test_a_name_is_followed_across_restarts(version, keep, tmp_path):
    built = mono_program("counted", "pdb")
    name = f"Shop{os.getpid()}"
    program = Path(shutil.copy(built, tmp_path / f"{name}.exe"))
    shutil.copy(built.with_suffix(".runtimeconfig.json"), tmp_path / f"{name}.runtimeconfig.json")
    series = keep(watching(name, tmp_path / "out", "--when", "heap>25MB", "--cooldown", 0,
                           "--do", "profile", "--duration", 0.01))
    for _ in range(2):
        with start_counted(version, program=program) as target:
            target.ask("keep 30")
            while (capture := series.next())["process"]["pid"] != target.pid:
                pass
            assert "path" in capture["files"][0]
        series.await_message(f"process {target} has")
    series.finish()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_an_end_in_the_middle_of_a_capture_leaves_nothing_behind(ending, keep, tmp_path):
    target = keep(start_counted(LATEST))
    series = keep(watching(target, tmp_path, *AT_ONCE, "--do", "profile,dump", "--duration", 3600))
    wait_until(series.children, "the profile has begun")
    (child,) = series.children()
    if ending == signal.SIGTERM:
        (capture,) = series.finish()
        assert capture["files"][1]["error"] == "the watch was told to end"
        assert not any(name.startswith(".") for name in names_in(tmp_path))
    else:
        series.finish(status=-ending, by=ending)
    wait_until(lambda: has_ended(child), "the child has ended")
    assert target.ask("collect") == "done"


def test_it_ends_with_a_process_that_was_given_by_id(keep, tmp_path):
    target = keep(start_counted(LATEST))
    series = keep(watching(target, tmp_path, "--when", "heap>1GB"))
    refused = clrpeek("watch", target, "--when", "deadlock", "-o", tmp_path, status=1)
    assert "another `clrpeek watch` writes to" in refused.stderr
    target.process.kill()
    assert series.finish(by=None) == [] and f"process {target} has" in series.stderr()


@pytest.mark.parametrize("options, words", [
    ([], "--when CONDITION"),
    (["--when", "memory"], "write it as 'memory>2GB' or 'memory>90%', with the quotes"),
    (["--when", "slow"], "there are memory, "),
    (["--when", "deadlock", "--do", "report,reboot"], "not 'reboot'"),
    (["--when", "deadlock", "--max-size", "500"], "such as 500MB"),
    (["--when", "deadlock", "--max-files", "1", "--do", "report,dump"], "at least 2"),
    (["--when", "deadlock", "--for", "-1"], "--for takes"),
])
def test_wrong_usage_makes_no_folder(options, words, tmp_path):
    assert words in clrpeek("watch", 1, "-o", tmp_path / "out", *options, status=2).stderr
    assert not (tmp_path / "out").exists()
