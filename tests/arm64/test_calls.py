"""What describes arm64's managed code, read by this machine's build: `methods --layout`, against
real frames and Mono's own transitions under qemu-user, and the core library's GCInfo."""

import json
import re
import socket
from pathlib import Path

import pytest

import cache
import csharp
import dotnet
import mono
import sysroot
import test_gcinfo
from call_cases import ONLY_ON_DOTNET, describe, make_cases, misplaced_values, passing_of
from cpus import ARM64
from harness import NEWEST, libmono, mono_program
from harness.target import TIMEOUT, Target

MONO = mono.Mono("6.8", cpu=ARM64)
DOUBLES = "Calls.Three<System.Double,System.Double,System.Double>"
SINGLES = "Calls.Two<System.Single,Calls.Two<System.Single,System.Single>>"
AGGREGATES = [DOUBLES, SINGLES, f"Calls.Two<System.Double,{DOUBLES}>",
              f"Calls.Two<{DOUBLES},Calls.Two<System.Double,System.Double>>",
              "Calls.Two<System.Double,Calls.Gap>", "Calls.One<System.Single>",
              "Calls.Auto<System.Single,System.Single,System.Single>"]
VECTOR = "System.Runtime.Intrinsics.Vector{}<System.{}>".format
VECTORS = [VECTOR(128, "Single"), VECTOR(256, "Byte"), VECTOR(512, "Int32"), VECTOR(64, "Char"),
           VECTOR(128, "Boolean"), f"Calls.Two<{VECTOR(64, 'Byte')},{VECTOR(64, 'Single')}>",
           f"Calls.Two<{VECTOR(64, 'Byte')},System.Double>",
           f"Calls.Two<System.Byte,{VECTOR(256, 'Byte')}>"]
# These run out of float registers.
CROWDED = [f"Plain:Crowded {DOUBLES},{SINGLES}", f"Plain:Crowded {SINGLES},System.Int128",
           f"Plain:Crowded {VECTOR(512, 'Byte')},{VECTOR(256, 'Byte')}"]
# Debian's library is stripped, so its own functions are looked up in its debug file.
ASK_MONO = """
import json, os, sys, libmono
prefix, symbols, program, *cases = sys.argv[1:]
host = libmono.Host(prefix)
host.path = symbols
print(json.dumps(host.transitions(program, cases)), flush=True)
os._exit(0)
"""
# Mono passes only the fields of an aggregate, and these lie at such offsets.
SPARSE = {"Plain:Echo Calls.Gap": [8], "Plain:Echo Calls.Floats": [0],
          "Plain:Echo Calls.Two<System.Double,Calls.Gap>": [0, 16]}
MEMORY_SIZE = 512
WIDTHS = {"s": 4, "d": 8, "q": 16}


class Spy:
    """The other end of tests/programs/call_spy_arm64.c."""

    def __init__(self, connection):
        self.connection = connection
        connection.settimeout(TIMEOUT)

    def send(self, *words):
        self.connection.sendall(b"".join(word.to_bytes(8, "little") for word in words))

    def receive(self, size):
        data = b""
        while len(data) < size:
            data += (more := self.connection.recv(size - len(data)))
            assert more, "the target ended"
        return data

    def read(self, pointer):
        self.send(int.from_bytes(pointer[:8], "little"))
        return self.receive(MEMORY_SIZE)

    def stop(self):
        state = {name: self.receive(8) for name in [*(f"x{n}" for n in range(31)), "sp"]}
        for number in range(8):
            vector = self.receive(16)
            state.update({f"{name}{number}": vector[:size] for name, size in WIDTHS.items()})
        return state

    def watch(self, method):
        layout = method["layout"]
        entry = self.stop()
        entry["memory"] = self.read(entry["sp"])
        for each in layout["arguments"]:
            if each.get("indirect"):
                entry[each["index"]] = self.read(entry[each["registers"][0]] if "registers" in each
                                                 else entry["memory"][each["stack_offset"]:])
        # Mono's context leads to the class: it is a vtable, or for a generic method points to one.
        entry["owner"] = b""
        if layout["runtime"] == "mono" and (context := passing_of(layout, "generic-context")):
            entry["owner"] = self.read(entry[context["registers"][0]])[:8]
            if re.search(r">\(", method["name"]):
                entry["owner"] = self.read(entry["owner"])[:8]
        self.send(0)
        end = self.stop()
        if buffer := passing_of(layout, "result-buffer"):
            end["memory"] = self.read(entry[buffer["registers"][0]])
        self.send(0)
        return entry, end


def misplaced(folder, command, cases, options, env):
    program = mono_program("calls")
    methods = [describe(program, case, "--cpu", ARM64, *options) for case in cases]
    for case, method in zip(cases, methods):
        layout = method["layout"]
        if layout["runtime"] == "mono" and case in SPARSE:
            for passing in (layout["arguments"][1], layout["arguments"][3], layout["result"]):
                passing["offsets"] = SPARSE[case]
    csharp.compile_native(csharp.PROGRAMS / "call_spy_arm64.c", folder, ARM64)
    with socket.create_server(str(folder / "spy"), family=socket.AF_UNIX) as server, \
            Target([*sysroot.emulator(ARM64), "-E", f"LD_PRELOAD={folder}/libcall_spy_arm64.so",
                    *command, program, *cases], {"CALL_SPY": str(folder / "spy"), **env}) as target:
        code_map = Path(f"/tmp/perf-{target.pid}.map")
        try:
            target.wait_ready()
            starts = re.findall(r"^(\w+) \w+ (?!\(wrapper|stub)(?:.*\[calls\] )?"
                                r"Calls\.(?:Plain|Class`1|Struct`1)[^:]*::?(?![.:])",
                                code_map.read_text(), re.MULTILINE)
        finally:
            code_map.unlink(missing_ok=True)
        with server.accept()[0] as connection:
            spy = Spy(connection)
            spy.send(*{int(start, 16) for start in starts}, 0)
            spy.receive(8)
            target.send("")
            return list(misplaced_values(cases, methods, target.info, map(spy.watch, methods)))


@pytest.mark.parametrize("newest", NEWEST, ids=str)
def test_real_frames_on_dotnet(newest, tmp_path):
    runtime = dotnet.Runtime(newest.version, ARM64)
    cases = [*make_cases([*ONLY_ON_DOTNET, *AGGREGATES, *VECTORS]), *CROWDED]
    options = ["--runtime", "coreclr", "--references", runtime.framework]
    # Breakpoints cannot be set in code that is mapped twice.
    assert misplaced(tmp_path, [runtime.host], cases, options, {
        "DOTNET_EnableWriteXorExecute": "0", "DOTNET_TieredCompilation": "0",
        "DOTNET_GCgen0size": "4000000", "DOTNET_PerfMapEnabled": "3",
        "DOTNET_PerfMapJitDumpPath": "/tmp"}) == []


def test_real_frames_on_mono(tmp_path):
    cases = [*make_cases(AGGREGATES), CROWDED[0]]
    assert misplaced(tmp_path, [MONO.program, "--jitmap"], cases, [], {}) == []


def slot(name):
    """Mono numbers x0 to x8, then the float registers, then the words of the stack."""
    if name.startswith("["):
        return 17 + int(name[len("[sp+"):-1]) // 8
    return int(name[1:]) + (0 if name[0] == "x" else 9)


def decoded_move(source, target):
    """What Mono's map says of a move: its slots, its marshal and count, and if it is of singles."""
    marshal, count = source >> 18, source >> 6 & 0xfff
    kind = ["copy", "value-to-reference", "reference-to-value", "copy"][(marshal + 1) // 2]
    return source & 0x3f, target, kind, count if kind != "copy" else 0, marshal in (2, 4)


def assert_same_transition(ours, result, theirs):
    moves = [decoded_move(*pair) for pair in zip(theirs["map"][::2], theirs["map"][1::2])]
    assert [move[:4] for move in moves] == [
        (slot(move["from"]), slot(move["to"]), move["marshal"], move.get("slots", 0))
        for move in ours["map"]]
    assert all("s" in (move["from"][0], move["to"][0])
               for move, (*_, of_singles) in zip(ours["map"], moves) if of_singles)

    scalars = [None, "i8", "i1", "u1", "i2", "u2", "i4", "u4", "r8", "r4"]
    if (marshal := ours.get("result_marshal")) == "register":
        first = {"x": 10, "d": 18, "s": 22}[result["registers"][0][0]]
        assert theirs["ret_marshal"] == first + len(result["registers"]) - 1
    else:
        assert theirs["ret_marshal"] == scalars.index(marshal)
    assert [theirs["vret_arg_reg"], theirs["vret_slot"], theirs["stack_usage"]] == [
        *(slot(ours[key]) if key in ours else -1 for key in ("result_buffer", "result_slot")),
        ours["stack_size"]]


def fetch_symbols(out):
    sysroot.apt(ARM64, "apt-get", "download", "libmonosgen-2.0-1-dbg", cwd=out)
    cache.run("dpkg-deb", "--extract", *out.glob("*.deb"), out)


def test_gsharedvt_transitions_are_monos():
    program = mono_program("calls")
    cases = [case for case in [*make_cases(AGGREGATES), CROWDED[0]] if not case.endswith(" ")]
    symbols = cache.entry(f"{ARM64}/symbols-{sysroot.of(ARM64).name}", fetch_symbols)
    theirs = json.loads(cache.run(
        *sysroot.emulator(ARM64), "-E", "MONO_THREADS_SUSPEND=preemptive",
        MONO.prefix / "bin/python3", "-B", "-c", ASK_MONO, MONO.prefix,
        next(symbols.rglob("libmonosgen*.so*")), program, *cases,
        cwd=Path(libmono.__file__).parent))
    for case, both in zip(cases, theirs, strict=True):
        layout = describe(program, case, "--cpu", ARM64)["layout"]
        for way, expected in zip(("in", "out"), both):
            assert_same_transition(layout["gsharedvt"][way], layout.get("result"), expected)


@pytest.mark.parametrize("newest", NEWEST, ids=str)
def test_gcinfo_of_the_core_library(newest, tmp_path):
    test_gcinfo.test_lengths_match_the_code_and_safepoints_follow_calls(
        dotnet.Runtime(newest.version, ARM64), tmp_path)
