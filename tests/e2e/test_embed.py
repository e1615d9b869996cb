"""libclrpeek-embed in real hosts. Most checks are in the hosts themselves, in tests/embed."""

import json
import os
import re
import shutil
from collections import namedtuple

import pytest

import mono
from cache import CHECKOUT
from harness import BUILD, clrpeek_json
from harness.commands import run
from harness.embedding import (BOEHM, HOSTS, POLICIES, environment, host_command, is_sanitized,
                               run_host)
from harness.target import Target

HEADER = CHECKOUT / "include/clrpeek/embed.h"
LIBRARY = BUILD / "embed/libclrpeek-embed.so"
EVERY_WAY = [*((runtime, policy) for runtime in mono.VERSIONS for policy in POLICIES),
             *((runtime, None) for runtime in BOEHM)]
MANAGED, NATIVE, MANAGED_TO_NATIVE, INTERPRETED, INTERPRETER_TO_MANAGED = 0, 1, 2, 6, 7
PRECOMPILED = 4
INTERPRETER_MODE = "1000"

every_way = pytest.mark.parametrize("mono_runtime, policy", EVERY_WAY, ids=str)
every_version = pytest.mark.parametrize("mono_runtime", mono.VERSIONS, ids=str)


def line_of(path, comment):
    [number] = (number for number, line in enumerate(path.read_text().splitlines(), 1)
                if line.endswith((f"// {comment}", f"/* {comment} */")))
    return number


@every_way
def test_each_way_to_hang_or_crash_works_or_is_refused(mono_runtime, policy):
    output = run_host("scopes", "matrix", mono_runtime, policy).stdout
    assert ("cannot forget a thread" in output) == (mono_runtime == mono.BOEHM)
    assert ("leave, then park on a fiber" in output) == (mono_runtime not in BOEHM)
    assert ("detached" in output) == (mono_runtime != mono.BOEHM)
    if policy == "coop":
        assert "entered with signals blocked" in output
    else:
        assert re.search(r"a collection would hang; unblock( \d+)+$", output, re.MULTILINE)


@every_version
@pytest.mark.parametrize("case", ["thread-gone", "signals-blocked", "idle"])
def test_what_cannot_be_caught_inside_is_diagnosed_from_outside(mono_runtime, case):
    with Target(host_command("scopes", case), environment(mono_runtime)) as target:
        target.wait_ready()
        target.wait_parked()
        problems = clrpeek_json("threads", target)["problems"]
    assert [problem["kind"] for problem in problems] == ([] if case == "idle" else [case])


@every_version
def test_shutdown_names_the_thread_that_stays_in_its_scope(mono_runtime):
    thread, message, _ = run_host("scopes", "stuck-shutdown", mono_runtime).stdout.splitlines()
    assert message == f"{thread} still in a scope after 10 ms"


def test_debug_mode_checks_signals_at_every_entry():
    run_host("scopes", "debug-signals", mono.DEBIAN)


@every_way
def test_handles(mono_runtime, policy):
    output = run_host("objects", "handles", mono_runtime, policy).stdout
    assert f"moved {int(mono_runtime not in BOEHM)}" in output


def test_debug_mode_says_where_handles_were_made_released_and_used():
    source = CHECKOUT / "tests/embed/objects.c"

    def lines_in(trace):
        # The addresses follow their calls.
        calls = [hex(int(offset, 16) - 1) for offset in re.findall(r"objects\(\+(0x\w+)\)", trace)]
        places = run("addr2line", "--inlines", "-e", HOSTS / "objects", *calls).stdout
        return {int(number) for number in re.findall(r"objects\.c:(\d+)", places)}

    findings = run_host("objects", "debug-handles", mono.DEBIAN).stderr
    use, leak = findings.split("clrpeek-embed: ")[1:]
    title, made, released, used = re.split(r"\n  \w+ at:", use)
    assert title.endswith("was used after its release")
    assert "has not been released" in leak
    for trace, comment in [(made, "makes"), (released, "releases"), (used, "uses"),
                           (leak, "leaks")]:
        assert line_of(source, comment) in lines_in(trace)


@every_version
def test_calls(mono_runtime):
    messages = run_host("objects", "calls", mono_runtime).stdout
    assert "fits both Hosted.Calls:Add (int,byte) in hosted and " in messages
    assert "argument 2 does not fit a System.Byte" in messages


@every_way
def test_soak(mono_runtime, policy):
    output = run_host("objects", "soak", mono_runtime, policy).stdout
    threads, checked, collections = map(int, re.findall(r"\d+", output))
    assert threads >= 3 * 64 and checked and collections


Frame = namedtuple("Frame", "kind flags pc token il_offset line registers "
                            "method actual module file domain")


def frames_in(output, label):
    rows = (line.split("\t")[1:] for line in output.splitlines() if line.startswith(label + "\t"))
    return [Frame(*map(int, row[:7]), *row[7:]) for row in rows]


@pytest.mark.parametrize("mono_runtime", [*mono.VERSIONS, *BOEHM], ids=str)
def test_walk_agrees_with_the_runtime_and_the_source(mono_runtime):
    output = run_host("walks", "callback", mono_runtime).stdout
    full, plain, safe = (frames_in(output, label) for label in ("full", "plain", "safe"))
    own = [int(token) for token in re.findall(r"^own\t(\d+)", output, re.MULTILINE)]
    assert len(own) == 7
    for frames in full, plain, safe:
        assert [frame.token for frame in frames if frame.token] == own
        assert [frame[:4] for frame in frames[1:]] == [frame[:4] for frame in full[1:]]
        assert [frame.kind for frame in frames[:3]] == [NATIVE, MANAGED_TO_NATIVE, MANAGED]
        assert frames[-1].module == "libc.so.6"
    assert [frame.il_offset for frame in safe] == [frame.il_offset for frame in full]
    assert {frame.il_offset for frame in plain} == {-1}
    assert all(frame.registers for frame in full) and not any(frame.registers for frame in plain)

    source = mono.PROGRAMS / "hosted/Program.cs"
    for name, comment in [("Back", "calls back"), ("Share", "shares"), ("Descend", "reflects")]:
        [frame] = (frame for frame in full if frame.method == f"Hosted.Calls:{name} (intptr)")
        assert frame.file.endswith("hosted/Program.cs") and frame.line == line_of(source, comment)
        assert safe[full.index(frame)].method == f"Hosted.Calls:{name}"
    assert [frame.actual for frame in full if frame.actual] == [
        "Hosted.Box`1<string>:Pass<Hosted.Item> (intptr)", "Hosted.Box`1<string>:Shared (intptr)"]
    # The other libraries have no precompiled mscorlib that they accept.
    if mono_runtime == mono.DEBIAN:
        assert "System.Reflection.MethodBase:Invoke" in [
            frame.method for frame in safe if frame.flags & PRECOMPILED]


@every_version
def test_walk_agrees_with_the_walk_from_outside(mono_runtime):
    with Target(host_command("walks", "callback"), environment(mono_runtime)) as target:
        output = ""
        while not (line := target.read_line()).startswith("READY"):
            output += line + "\n"
        [thread] = (thread for thread in clrpeek_json("stack", "--native", target)["threads"]
                    if thread["tid"] == int(line.split()[1]))
    ours = [frame.pc for frame in frames_in(output, "safe")[1:]]
    assert [int(frame["pc"], 16) for frame in thread["frames"]][-len(ours):] == ours


@every_version
def test_walk_in_another_domain(mono_runtime):
    frames = frames_in(run_host("walks", "other-domain", mono_runtime).stdout, "safe")
    assert [frame.domain for frame in frames if frame.token] == ["plug-in"] * 7


@every_version
def test_walk_in_the_interpreter(mono_runtime):
    output = run_host("walks", "callback", mono_runtime, HOST_MODE=INTERPRETER_MODE).stdout
    frames = frames_in(output, "full")
    assert [frame.token for frame in frames if frame.kind == INTERPRETED and frame.token] == [
        int(token) for token in re.findall(r"^own\t(\d+)", output, re.MULTILINE)]
    assert INTERPRETER_TO_MANAGED in [frame.kind for frame in frames]


@every_version
def test_signal_safe_walk_under_load(mono_runtime):
    counts = json.loads(run_host("walks", "sampling", mono_runtime).stdout.splitlines()[0])
    assert counts["forbidden_calls"] == 0
    # A thread that is throwing, or whose code is being registered, may give a partial walk.
    assert counts["partial"] <= counts["samples"] * 0.02
    assert counts["rooted"] >= counts["in_managed"] * 0.98


def test_exports_are_exactly_what_the_header_declares():
    declared = set(re.findall(r"CLRPEEK_API[^;(]*\b(clrpeek_\w+)\(", HEADER.read_text()))
    listing = run("nm", "--dynamic", "--defined-only", LIBRARY).stdout
    assert set(re.findall(r" [^A] (\w+)@@CLRPEEK_EMBED_", listing)) == declared
    assert len(listing.splitlines()) == len(declared) + 1
    needs = run("readelf", "--dynamic", LIBRARY).stdout
    assert "[libclrpeek-embed.so.0]" in needs and not re.search("libmono|libdw|libelf", needs)


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_header_compiles_alone_and_beside_monos(language, standard):
    command = ["gcc", "-x", language, f"-std={standard}", "-fsyntax-only", "-Wall", "-Wextra",
               "-Werror", f"-I{CHECKOUT}/include", "-isystem", "/usr/include/mono-2.0"]
    run(*command, "-pedantic", "-Wpadded", HEADER)
    run(*command, "-", input="""
        #include <clrpeek/clrpeek.h>
        #include <clrpeek/embed.h>
        #include <mono/jit/jit.h>
        int enter(void) {
            CLRPEEK_AUTO_SCOPE(scope);
            return clrpeek_scope_enter(mono_domain_get(), &scope, 0);
        }""")


def test_example_against_the_installed_library(tmp_path):
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    [description] = tmp_path.rglob("clrpeek-embed.pc")
    libraries = description.parent.parent
    assert (libraries / "libmono-profiler-clrpeek.so").exists()
    prefix = next(tmp_path.rglob("embed.h")).parents[2]
    flags = run("pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs",
                description).stdout.split()
    flags += run("pkg-config", "--cflags", "--libs", "monosgen-2").stdout.split()
    sanitizing = ["clang", "-fsanitize=address,undefined,fuzzer-no-link"]
    compiler = sanitizing if is_sanitized() else ["cc"]
    shutil.copytree(CHECKOUT / "examples/host", tmp_path, dirs_exist_ok=True)
    run("mcs", "-target:library", "Cart.cs", cwd=tmp_path)
    run(*compiler, "host.c", *flags, "-o", "host", cwd=tmp_path)

    settings = environment(mono.DEBIAN, LD_LIBRARY_PATH=os.fspath(libraries))
    lines = run("./host", "Cart.dll", cwd=tmp_path, env=settings).stdout.splitlines()
    assert lines[0] == "System.ArgumentException: cannot add 0 of tea"
    assert "at Shop.Cart.Add" in lines[1]
    assert lines[-1] == "Cart.dll: 6 items"
