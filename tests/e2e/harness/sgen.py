"""SGen's own answers, from the native library of tests/programs/mono/objects, beside clrpeek's."""

from typing import NamedTuple

from .commands import driver
from .target import Target


class Object(NamedTuple):
    size: int
    references: list[int]


class Listed(NamedTuple):
    vtable: int
    generation: str


def walked_by_sgen(target: Target) -> dict[int, Object]:
    """mono_gc_walk_heap(). It also sweeps the blocks and tidies the nursery, so ask it last."""
    file = target.scratch / "walk"
    assert target.ask(f"walk {file}") == "done"
    objects = {}
    for line in file.read_text().strip().split("\n"):
        address, size, *references = (int(word, 16) for word in line.split())
        objects[address] = Object(size + 7 & ~7, sorted(references))
    return objects


def walked_by_clrpeek(target: object) -> tuple[dict[int, Object], dict[int, Listed]]:
    objects, listed = {}, {}
    for line in driver("heap_list", target).stdout.splitlines():
        address, vtable, size, generation, *references = line.split()
        objects[int(address, 16)] = Object(int(size), [int(word, 16) for word in references])
        listed[int(address, 16)] = Listed(int(vtable, 16), generation)
    return objects, listed


def assert_same_objects(ours: dict[int, Object], theirs: dict[int, Object]) -> None:
    differences = [(hex(address), ours.get(address), theirs.get(address))
                   for address in ours.keys() | theirs.keys()
                   if ours.get(address) != theirs.get(address)]
    assert not differences, (len(differences), sorted(differences)[:3])


def collect(target: Target) -> list[tuple[int, int]]:
    """Runs a full collection, and returns the slot and object of each root that it reported."""
    file = target.scratch / "roots"
    assert target.ask(f"collect {file}") == "done"
    target.wait_parked()
    words = [int(word, 16) for word in file.read_text().split()]
    return list(zip(words[::2], words[1::2]))


def peek(target: Target, address: int, size: int = 8) -> int:
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return int.from_bytes(memory.read(size), "little")


def poke(target: Target, address: int, data: bytes) -> None:
    """Has the target overwrite its own memory."""
    assert target.ask(f"poke {address} {data.hex()}") == "done"
