"""objects.py PID|CORE TYPE FIELD: prints a type's statics, and each instance: what it retains,
one of its fields, and who refers to it. It builds on heap.py, which lies beside it."""

import contextlib
import os
import signal
import sys
from ctypes import (POINTER, Structure, byref, c_char_p, c_double, c_int32, c_int64, c_size_t,
                    c_uint32, c_uint64, c_void_p, pointer, sizeof)
from typing import Any, Iterator

from heap import call, library, open_target, options, print_warnings, text

CLRPEEK_SNAPSHOT_BRIEF = 1 << 6
CLRPEEK_SELECT_RETAINED = 1 << 1
CLRPEEK_REFERENCE_FIELDS = 1 << 0
ROOTED, UNROOTED = 1, 2
NULL, BOOLEAN, SIGNED, UNSIGNED = 2, 3, 5, 6


class Object(Structure):
    _fields_ = [("address", c_uint64), ("size", c_uint64), ("type", c_char_p), ("origin", c_uint32),
                ("generation", c_uint32), ("liveness", c_uint32), ("padding", c_uint32),
                ("retained", c_uint64)]


class ObjectBatch(Structure):
    _fields_ = [("items", POINTER(POINTER(Object))), ("count", c_size_t)]


class ObjectSelection(Structure):
    _fields_ = [("size", c_size_t), ("flags", c_uint64), ("types", POINTER(c_char_p)),
                ("type_count", c_size_t)]


class Reference(Structure):
    _fields_ = [("source", c_uint64), ("target", c_uint64), ("field", c_char_p)]


class ReferenceBatch(Structure):
    _fields_ = [("items", POINTER(POINTER(Reference))), ("count", c_size_t)]


class ReferenceSelection(Structure):
    _fields_ = [("size", c_size_t), ("flags", c_uint64), ("source", c_uint64), ("target", c_uint64)]


class Value(Structure):
    _fields_ = [("kind", c_uint32), ("flags", c_uint32), ("name", c_char_p),
                ("declared_by", c_char_p), ("type", c_char_p), ("object", c_uint64),
                ("size", c_uint64), ("bits", c_uint64), ("real", c_double), ("text", c_char_p)]


class Field(Structure):
    _fields_ = [("value", POINTER(Value)), ("missing", c_char_p)]


class Static(Structure):
    _fields_ = [("name", c_char_p), ("owner", c_char_p), ("field", c_char_p), ("type", c_char_p),
                ("domain", c_char_p), ("origin", c_uint32), ("state", c_uint32),
                ("is_per_thread", c_uint32), ("tid", c_int32), ("ordinal", c_uint64),
                ("value", POINTER(Value))]


class Statics(Structure):
    _fields_ = [("items", POINTER(POINTER(Static))), ("count", c_size_t)]


class StaticsOptions(Structure):
    _fields_ = [("size", c_size_t), ("flags", c_uint64), ("name", c_char_p)]


library.clrpeek_object_cursor_next.restype = POINTER(ObjectBatch)


@contextlib.contextmanager
def opened(kind: str, snapshot: c_void_p, argument: bytes | None = None) -> Iterator[c_void_p]:
    handle = c_void_p()
    call(f"clrpeek_{kind}_open", snapshot, argument, byref(handle))
    try:
        yield handle
    finally:
        library[f"clrpeek_{kind}_free"](handle)


# The records that these two yield last only until the next batch.

def instances(cursor: c_void_p, type_name: bytes) -> Iterator[Any]:
    call("clrpeek_object_cursor_select", cursor, byref(ObjectSelection(
        sizeof(ObjectSelection), CLRPEEK_SELECT_RETAINED, pointer(c_char_p(type_name)), 1)))
    while (batch := library.clrpeek_object_cursor_next(cursor)[0]).count:
        yield from (each[0] for each in batch.items[:batch.count])


def referrers(cursor: c_void_p, address: int) -> Iterator[Any]:
    call("clrpeek_reference_cursor_select", cursor, byref(ReferenceSelection(
        sizeof(ReferenceSelection), CLRPEEK_REFERENCE_FIELDS, 0, address)))
    batch = POINTER(ReferenceBatch)()
    while True:
        call("clrpeek_reference_cursor_next", cursor, byref(batch))
        if not batch[0].count:
            return
        yield from (each[0] for each in batch[0].items[:batch[0].count])


def spell(value: Any) -> str:
    if value.text is not None:
        return text(value.text) if value.text else ""
    spellings = {NULL: "null", SIGNED: c_int64(value.bits).value, UNSIGNED: value.bits,
                 BOOLEAN: value.bits}
    return str(spellings.get(value.kind, f"a {text(value.type)}"))


def read_field(reader: c_void_p, address: int) -> str:
    field = POINTER(Field)()
    call("clrpeek_field_read", reader, c_uint64(address), byref(field))
    return spell(field[0].value[0]) if field[0].value else f"no field {text(field[0].missing)}"


def print_statics(snapshot: c_void_p, type_name: bytes) -> None:
    found = POINTER(Statics)()
    call("clrpeek_statics_find", snapshot,
         byref(StaticsOptions(sizeof(StaticsOptions), 0, type_name)), byref(found))
    for each in found[0].items[:found[0].count]:
        if each[0].value:
            print(f"static {text(each[0].name)}: {spell(each[0].value[0])}")


def print_instances(snapshot: c_void_p, type_name: bytes, path: bytes) -> None:
    with (opened("object_cursor", snapshot) as objects,
          opened("reference_cursor", snapshot) as references,
          opened("field_reader", snapshot, path) as reader):
        for each in instances(objects, type_name):
            states = {ROOTED: f"retains {each.retained} bytes", UNROOTED: "is garbage"}
            state = states.get(each.liveness, "may be garbage")
            print(f"{each.address:#x} {state}: {read_field(reader, each.address)}")
            for reference in referrers(references, each.address):
                print(f"    held by {reference.source:#x} {text(reference.field)}")


def main(name: str, type_name: str, path: str) -> int:
    with open_target(name) as target:
        snapshot = c_void_p()
        call("clrpeek_snapshot_take", target, options(CLRPEEK_SNAPSHOT_BRIEF), byref(snapshot))
        print_statics(snapshot, os.fsencode(type_name))
        print_instances(snapshot, os.fsencode(type_name), os.fsencode(path))
        return print_warnings(snapshot)


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 4 else __doc__)
