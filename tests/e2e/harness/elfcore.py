"""Damages an ELF core in place, as a test wants it."""

import contextlib
import struct
from pathlib import Path
from typing import Iterator

PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS = 1
MACHINE_OFFSET = 18
FILE_SIZE_OFFSET = 32
TABLE_OFFSET, TABLE_COUNT_OFFSET = 32, 56
SEGMENT = struct.Struct("<IIQQQQQQ")
PRSTATUS_PID_OFFSET = 32
PRSTATUS_REGISTERS_OFFSET = 112
EM_X86_64, EM_AARCH64 = 62, 183
REGISTER_INDEXES = {EM_X86_64: {"second argument": 13, "sp": 19},
                    EM_AARCH64: {"second argument": 1, "sp": 31}}


class Core:
    def __init__(self, path: Path):
        self.path = path

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        with open(self.path, "rb") as file:
            file.seek(offset)
            return struct.unpack(layout, file.read(struct.calcsize(layout)))

    def _patch(self, offset: int, data: bytes) -> None:
        with open(self.path, "r+b") as file:
            file.seek(offset)
            file.write(data)

    def _table(self) -> bytes:
        offset, count = self._unpack("<32xQ16xH", 0)
        with open(self.path, "rb") as file:
            file.seek(offset)
            return file.read(count * SEGMENT.size)

    def _segments(self, wanted: int) -> Iterator[tuple[int, int, int]]:
        """File offset, address and size in the file."""
        for kind, _, offset, address, _, size, _, _ in SEGMENT.iter_unpack(self._table()):
            if kind == wanted:
                yield offset, address, size

    def _status_of(self, tid: int) -> int:
        for start, _, size in self._segments(PT_NOTE):
            note = start
            while note < start + size:
                name_size, body_size, kind = self._unpack("<III", note)
                body = note + 12 + (name_size + 3 & ~3)
                if kind == NT_PRSTATUS and self._unpack("<I", body + PRSTATUS_PID_OFFSET) == (tid,):
                    return body
                note = body + (body_size + 3 & ~3)
        raise LookupError(f"the core has no thread {tid}")

    def loaded(self) -> Iterator[tuple[int, int, int]]:
        """File offset, address and size in the file of each segment of memory."""
        return self._segments(PT_LOAD)

    def read(self, address: int, size: int) -> bytes | None:
        """The target's memory, if one segment holds all of it."""
        for offset, start, stored in self.loaded():
            if start <= address and address + size <= start + stored:
                return bytes(self._unpack(f"{size}B", offset + address - start))
        return None

    def read_number(self, address: int, size: int) -> int:
        """0 if the core lacks it."""
        return int.from_bytes(self.read(address, size) or b"", "little")

    def set_machine(self, machine: int) -> None:
        self._patch(MACHINE_OFFSET, struct.pack("<H", machine))

    def set_register(self, tid: int, name: str, value: int) -> None:
        machine, = self._unpack("<H", MACHINE_OFFSET)
        index = REGISTER_INDEXES[machine][name]
        self._patch(self._status_of(tid) + PRSTATUS_REGISTERS_OFFSET + 8 * index,
                    struct.pack("<Q", value))

    def drop(self, address: int) -> None:
        """Leaves out the bytes of a segment from `address` on, as if they had not been dumped."""
        table, entry_size, count = self._unpack("<32xQ14xHH", 0)
        for entry in range(table, table + count * entry_size, entry_size):
            kind, start, size = self._unpack("<I12xQ8xQ", entry)
            if kind == PT_LOAD and start <= address < start + size:
                self._patch(entry + FILE_SIZE_OFFSET, struct.pack("<Q", address - start))

    def write(self, address: int, data: bytes) -> None:
        """Overwrites the target's memory, all of which must be in the core."""
        written = 0
        for offset, start, size in self._segments(PT_LOAD):
            low, high = max(start, address), min(start + size, address + len(data))
            if low < high:
                self._patch(offset + low - start, data[low - address:high - address])
                written += high - low
        assert written == len(data), f"the core lacks some of the bytes at {address:#x}"

    @contextlib.contextmanager
    def overwritten(self, address: int, data: bytes) -> Iterator[None]:
        intact = b"".join(self.read(address + i, 1) or b"" for i in range(len(data)))
        self.write(address, data)
        try:
            yield
        finally:
            self.write(address, intact)

    @contextlib.contextmanager
    def without(self, address: int, size: int) -> Iterator[None]:
        """For a while, leaves out some bytes within a segment, which is split after them."""
        entries: list[tuple[int, ...]] = []
        for entry in SEGMENT.iter_unpack(self._table()):
            kind, flags, offset, start, _, stored, length, align = entry
            if kind == PT_LOAD and start <= address < start + stored:
                split = min(address - start + size, stored)
                entries += [(kind, flags, offset, start, 0, address - start, split, align),
                            (kind, flags, offset + split, start + split, 0, stored - split,
                             length - split, align)]
            else:
                entries.append(entry)
        entries = [entry for entry in entries if entry[0] != PT_LOAD or entry[6]]
        header, end = bytes(self._unpack("64B", 0)), self.path.stat().st_size
        self._patch(end, b"".join(SEGMENT.pack(*entry) for entry in entries))
        self._patch(TABLE_OFFSET, struct.pack("<Q", end))
        self._patch(TABLE_COUNT_OFFSET, struct.pack("<H", len(entries)))
        try:
            yield
        finally:
            self._patch(0, header)
            with open(self.path, "r+b") as file:
                file.truncate(end)
