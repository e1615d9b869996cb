"""Compares the collector's roots with those of `clrpeek roots --json`."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Callable, Hashable, NamedTuple

Record = dict[str, Any]


class Root(NamedTuple):
    """What both sides can say of a root. A part that does not apply is 0."""

    kind: str  # thread, handle, weak-handle, dependent-handle or finalizer
    tid: int
    slot: int
    value: int
    interior: bool = False
    pinned: bool = False

    def __str__(self) -> str:
        flags = " interior" * self.interior + " pinned" * self.pinned
        return f"tid {self.tid} slot {self.slot:#x} value {self.value:#x}{flags}"


KINDS = ["thread", "handle", "weak-handle", "dependent-handle", "finalizer"]


@dataclass
class Difference:
    kind: str
    detail: str


def _root_of(record: Record) -> Root | None:
    """None for a null, and for a root that the collector reaches only through another."""
    slot = int(record.get("slot", "0"), 16)
    value = int(record.get("value", record.get("object", "0")), 16)
    pinned = record.get("pinned", False)
    if not value or "holder" in record:
        return None
    if record["kind"] in ("stack", "runtime", "thread-static") and "tid" in record:
        return Root("thread", record["tid"], slot, value, record.get("interior", False), pinned)
    if record["kind"] == "finalizer":
        return Root("finalizer", 0, 0, value)
    if record["kind"] != "handle":
        return None
    if "dependent" in record["handle_kind"]:
        return Root("dependent-handle", 0, slot, 0) if "dependent" in record else None
    kind = "weak-handle" if "weak" in record["handle_kind"] else "handle"
    return Root(kind, 0, slot, value, pinned=pinned)


def _origin(record: Record) -> str:
    return "+".join(record.get("frame_kinds", [])) or record.get("handle_kind", record["kind"])


def _describe(record: Record) -> str:
    return " ".join(f"{key}={value}" for key, value in record.items())


Ours = list[tuple[Root, Record]]


def _pair_off(theirs: list[Root], ours: Ours,
              key: Callable[[Root], Hashable]) -> list[tuple[Root, Record]]:
    """Removes from both lists the roots whose keys agree, one for one, and returns them."""
    waiting = defaultdict(list)
    for root, record in ours:
        waiting[key(root)].append((root, record))
    pairs, unpaired = [], []
    for root in theirs:
        if waiting[key(root)]:
            pairs.append((root, waiting[key(root)].pop()[1]))
        else:
            unpaired.append(root)
    theirs[:] = unpaired
    ours[:] = [each for group in waiting.values() for each in group]
    return pairs


def _missing(root: Root, everything: Ours) -> Difference:
    """The collector names no frame, so the nearest slot that we report has to stand for it."""
    near = [(abs(other.slot - root.slot), index) for index, (other, _) in enumerate(everything)
            if other[:2] == root[:2] and other.slot and root.slot]
    hint = f"; nearest of ours: {_describe(everything[min(near)[1]][1])}" if near else ""
    return Difference(f"missing {root.kind}" + " copy" * (root.kind == "thread" and not root.slot),
                      f"{root}{hint}")


def compare(collector: list[Root], records: list[Record], kinds: list[str],
            matched: Counter[str]) -> list[Difference]:
    """Also adds the roots that agree to `matched`."""
    everything = [(root, record) for record in records
                  if (root := _root_of(record)) and root.kind in kinds]
    ours = list(everything)
    theirs = [root for root in collector if root.kind in kinds]
    matched.update(root.kind for root, _ in _pair_off(theirs, ours, lambda root: root))

    # The runtime shows only a copy of the object that keeps collectible or dynamic code alive, and
    # of a register whose place its unwinder lost. It pins the latter, which it cannot update.
    copies = [root for root in theirs if root.kind == "thread" and not root.slot]
    theirs = [root for root in theirs if root not in copies]
    by_value = _pair_off(copies, ours, lambda root: root._replace(slot=0, pinned=False))
    matched.update("thread, by value alone" for _ in by_value)

    differences = []
    near_misses: dict[str, Callable[[Root], Hashable]] = {
        "flags": lambda root: (root.tid, root.slot, root.value),
        "value": lambda root: (root.kind, root.tid, root.slot or root.value),
        "slot": lambda root: (root.kind, root.tid, root.value or root.slot),
    }
    for name, key in near_misses.items():
        differences += [Difference(f"wrong {name}: {_origin(record)}",
                                   f"collector: {root}; ours: {_describe(record)}")
                        for root, record in _pair_off(theirs, ours, key)]
    differences += [_missing(root, everything) for root in theirs + copies]
    differences += [Difference(f"extra: {_origin(record)}", _describe(record))
                    for _, record in ours]
    differences += [Difference(f"conservative: {_origin(record)}", _describe(record))
                    for _, record in everything if record.get("conservative")]
    return differences
