"""The stacks that Mono prints of itself on SIGQUIT, and how clrpeek's must agree with them."""

import os
import re
import signal
from dataclasses import dataclass
from typing import Iterable

import cpus

from .frames import Json, managed, methods
from .target import Target

HEADING = re.compile(r'"(?P<name>.*)"')
FRAME = re.compile(r"  at (\(wrapper (?P<wrapper>[\w-]+)\) )?(?P<method>.*?) \(.*\) "
                   r"(\[0x(?P<il>\w+)\]|<IL 0x(?P<both>\w+), 0x\w+>|<0x(?P<native>\w+)>)")


@dataclass
class Frame:
    method: str
    wrapper: str | None
    il_offset: int | None
    native_offset: int | None


def _number(text: str | None) -> int | None:
    return None if text is None else int(text, 16)


def thread_dump(target: Target, names: Iterable[str]) -> dict[str, list[Frame]]:
    """The frames of the threads with these names. An unnamed one is "<unnamed thread>".

    The target must echo a line of input, which marks the end of what it printed."""
    os.kill(target.pid, signal.SIGQUIT)
    wanted = set(names)
    threads: dict[str, list[Frame]] = {}
    name = ""
    # Mono leaves the line of a thread without frames unfinished.
    while not (line := target.read_line()).endswith("END"):
        if heading := HEADING.match(line):
            name = heading["name"]
            if name in wanted:
                threads[name] = []
            if name in wanted and len(threads) == len(wanted):
                target.wait_parked()
                target.send("END")
        elif name in wanted and (frame := FRAME.match(line)):
            threads[name].append(Frame(frame["method"], frame["wrapper"],
                                       _number(frame["il"] or frame["both"]),
                                       _number(frame["native"])))
    return threads


def _bare_name(method: str) -> str:
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", method)) != method:
        method = shorter
    return method.split("(")[0].rsplit(".", 1)[-1]


def without_throwers(frames: list[Json]) -> list[Json]:
    """Mono's own walk goes from a filter or finally block straight to its method's caller."""
    kept: list[Json] = []
    handler = None
    for frame in frames:
        if not handler:
            kept.append(frame)
            handler = frame["method"] if frame.get("funclet") else None
        elif frame.get("method") == handler:
            handler = None
    return kept


def assert_same_as_dump(thread: Json, theirs: list[Frame]) -> None:
    ours = without_throwers(managed(thread))
    # Mono's own walk ends where it would have to enter another domain.
    if theirs and theirs[-1].wrapper == "xdomain-dispatch":
        ours = ours[:len(theirs)]
    assert len(ours) == len(theirs), (methods(thread), [frame.method for frame in theirs])
    for our, their in zip(ours, theirs):
        wrapper = our["kind"] if our["kind"] == "managed-to-native" else our.get("transition")
        assert wrapper == (None if their.wrapper == "dynamic-method" else their.wrapper), our
        # clrpeek names constructors and what the compiler generated as the user wrote them.
        if not re.search(r"\.<|/<|\.\.c?ctor|\.[gs]et_", their.method):
            assert _bare_name(our["method"]) == _bare_name(their.method), (our, their)
        if wrapper == "managed-to-native" and cpus.HOST == cpus.ARM64:
            # There Mono gives the place in the prologue where the wrapper filled in its LMF.
            assert their.native_offset is not None and their.native_offset < our["native_offset"]
        elif their.il_offset is not None:
            assert our.get("il_offset") == their.il_offset, (our, their)
        else:
            # Mono counts up to the last byte of the call.
            assert "il_offset" not in our, (our, their)
            assert our["native_offset"] - 1 == their.native_offset, (our, their)
