"""heap.py PID|CORE: prints the types that fill the heap, through libclrpeek and ctypes."""

import contextlib
import os
import signal
import sys
from ctypes import (CDLL, POINTER, Structure, byref, c_char, c_char_p, c_int32, c_size_t, c_uint32,
                    c_uint64, c_void_p, sizeof)
from typing import Iterator

CLRPEEK_SNAPSHOT_AWAIT_HEAP = 1 << 1
CLRPEEK_HEAP_RESUME = 1 << 0
SHOWN = 20


class Error(Structure):
    _fields_ = [("status", c_uint32), ("os_error", c_int32), ("address", c_uint64),
                ("message", c_char * 496)]


# Records only grow at their end, so a program may declare no more than the fields that it needs.
class Options(Structure):
    _fields_ = [("size", c_size_t), ("flags", c_uint64)]


class TypeTotal(Structure):
    _fields_ = [("name", c_char_p), ("id", c_uint64), ("load_count", c_uint64),
                ("count", c_uint64), ("bytes", c_uint64)]


class Census(Structure):
    _fields_ = [("collector", c_char_p), ("count", c_uint64), ("bytes", c_uint64),
                ("free_bytes", c_uint64), ("generations", c_void_p), ("generation_count", c_size_t),
                ("types", POINTER(POINTER(TypeTotal))), ("type_count", c_size_t)]


class SnapshotInfo(Structure):
    _fields_ = [("pause_us", c_uint64), ("was_stopped", c_uint32), ("complete", c_uint32),
                ("warnings", POINTER(c_char_p)), ("warning_count", c_size_t)]


library = CDLL("libclrpeek.so.0")
library.clrpeek_snapshot_describe.restype = POINTER(SnapshotInfo)


def text(raw: bytes | None) -> str:
    """Strings come from the target, and a control character would act on the terminal."""
    decoded = (raw or b"?").decode(errors="replace")
    return "".join(character if character.isprintable() else "?" for character in decoded)


def call(function: str, *arguments: object) -> None:
    error = Error()
    if library[function](*arguments, byref(error)) != 0:
        sys.exit(f"{os.path.basename(sys.argv[0])}: {text(error.message)}")


def options(flags: int) -> object:
    return byref(Options(sizeof(Options), flags))


@contextlib.contextmanager
def open_target(name: str) -> Iterator[c_void_p]:
    target = c_void_p()
    if name.isdecimal():
        call("clrpeek_target_open_process", c_int32(int(name)), None, byref(target))
    else:
        call("clrpeek_target_open_core", os.fsencode(name), None, byref(target))
    try:
        yield target
    finally:
        library.clrpeek_target_close(target)


def print_warnings(snapshot: c_void_p) -> int:
    """Gives the exit code."""
    info = library.clrpeek_snapshot_describe(snapshot)[0]
    for warning in info.warnings[:info.warning_count]:
        print(f"Warning: {text(warning)}")
    return 0 if info.complete else 3


def print_heap(target: c_void_p) -> int:
    snapshot, census = c_void_p(), POINTER(Census)()
    call("clrpeek_snapshot_take", target, options(CLRPEEK_SNAPSHOT_AWAIT_HEAP), byref(snapshot))
    call("clrpeek_heap_census", snapshot, options(CLRPEEK_HEAP_RESUME), byref(census))

    print(f"{'BYTES':>12} {'COUNT':>10}  TYPE")
    for total in census[0].types[:min(census[0].type_count, SHOWN)]:
        print(f"{total[0].bytes:12} {total[0].count:10}  {text(total[0].name)}")
    return print_warnings(snapshot)


def main(name: str) -> int:
    with open_target(name) as target:
        return print_heap(target)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
