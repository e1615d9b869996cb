"""Reads `clrpeek stack --json`, and compares it with ClrMD's answer and the program's own."""

from typing import Any, Iterable

from .target import Target

Json = dict[str, Any]
# IL stubs and dynamic methods have no row in any metadata.
NIL_METHOD_TOKEN = 0x06000000
MANAGED_KINDS = ("managed", "managed-to-native")
MONO_PROGRAMS = ("mono-sgen", "mono-boehm", "host")


def managed(thread: Json) -> list[Json]:
    """The frames of compiled IL, which are those that ClrMD calls managed."""
    return [frame for frame in thread["frames"] if frame["kind"] in MANAGED_KINDS]


def methods(thread: Json) -> list[str]:
    return [frame.get("method", "?") for frame in thread["frames"]]


def by_tid(answer: Json) -> dict[int, Json]:
    return {thread["tid"]: thread for thread in answer["threads"]}


def parked(answer: Json, target: Target) -> dict[str, Json]:
    """The answer's threads, under the names by which the program parked them."""
    threads = by_tid(answer)
    return {thread["name"]: threads[thread["tid"]] for thread in target.info["threads"]}


def frame_of(thread: Json, method: str) -> Json:
    """The innermost frame whose method's name contains `method`."""
    found: list[Json] = [frame for frame in thread["frames"] if method in frame.get("method", "")]
    assert found, f"no {method} in {methods(thread)}"
    return found[0]


def in_order(wanted: Iterable[object], among: Iterable[object]) -> bool:
    remaining = iter(among)
    return all(item in remaining for item in wanted)


def positions(thread: Json) -> list[tuple[str, str]]:
    """Under an inlined P/Invoke, the runtime's record holds a pc near the true return address,
    and an sp that may predate a stackalloc. ClrMD knows only those, so the record stands in."""
    found = []
    for above, frame in zip([{}, *thread["frames"]], thread["frames"]):
        if frame["kind"] in MANAGED_KINDS:
            inlined = above.get("transition") == "InlinedCallFrame"
            found.append((above["pc"], above["sp"]) if inlined else (frame["pc"], frame["sp"]))
    return found


def assert_reaches_thread_start(thread: Json) -> None:
    assert thread["complete"], (thread.get("problem"), methods(thread))
    outermost = thread["frames"][-1]
    assert outermost["kind"] == "native", methods(thread)
    # clone for other threads, and the host's _start for the main one.
    assert outermost["module"] in ("libc.so.6", "dotnet", *MONO_PROGRAMS), methods(thread)


def _assert_same_method(ours: Json, theirs: Json, interrupted: bool, il_offsets: bool) -> None:
    # ClrMD finds no method for a few frames of a core.
    if "token" not in theirs:
        return
    assert ours.get("token", NIL_METHOD_TOKEN) == theirs["token"], (ours, theirs)
    # ClrMD gives offsets in the IL that the runtime wrote for a thunk, which no file has.
    if ours.get("transition") == "async thunk":
        assert "il_offset" not in ours
        return
    expected = theirs.get("il_offset_at_pc" if interrupted else "il_offset", -1)
    # Below zero, ClrMD means a prologue, an epilogue or no mapping.
    if il_offsets and theirs["token"] != NIL_METHOD_TOKEN and expected >= 0:
        assert ours.get("il_offset") == expected, (ours, theirs)


def assert_same_as_clrmd(ours: Json, theirs: Json, il_offsets: bool = True) -> None:
    """Compares a thread that is blocked outside managed code."""
    assert positions(ours) == positions(theirs), (methods(ours), methods(theirs))
    faulted = {frame["sp"] for above, frame in zip(theirs["frames"], theirs["frames"][1:])
               if above.get("transition") == "FaultingExceptionFrame"}
    for our_frame, their_frame in zip(managed(ours), managed(theirs)):
        _assert_same_method(our_frame, their_frame, their_frame["sp"] in faulted, il_offsets)
