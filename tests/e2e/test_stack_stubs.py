"""Threads that gdb stops in the runtime's assembly stubs, where their unwind rules are wrong."""

import re
from pathlib import Path

import pytest
from harness import LATEST, NEWEST, clrpeek_json, start, wait_until
from harness.commands import run
from harness.frames import assert_reaches_thread_start, by_tid, managed

# The end of the stub that resumes after a catch: mov rsp, [r10+0x98]; jmp rax.
LOADS_SP = bytes.fromhex("498ba298000000")
JUMPS = bytes.fromhex("ffe0")
# The slow path of `new`, which has pushed rbx and now keeps the type there.
REUSES_RBX = bytes.fromhex("488d4c2408" "4889fb" "31d2")


def address_of(target, code):
    """Of the one place in the runtime that holds these bytes."""
    maps = Path(f"/proc/{target}/maps").read_text()
    start, end = (int(word, 16) for word in
                  re.search(r"^(\w+)-(\w+) r-xp .*/libcoreclr.so$", maps, re.M).groups())
    with open(f"/proc/{target}/mem", "rb") as memory:
        memory.seek(start)
        (found,) = re.finditer(re.escape(code), memory.read(end - start))
    return start + found.start()


def stop_at(target, address, *expressions):
    """Leaves the process stopped with a thread there. Gives its id, and gdb's values there."""
    output = run("gdb", "-batch", "-nx", "-readnever", "-iex", "set auto-solib-add off",
                 "-p", target, *(word for line in [
                     "handle all nostop noprint pass", f"break *{address}", "continue", "delete",
                     "thread", *(f'printf "@%lx\\n", {each}' for each in expressions),
                     f"shell kill -STOP {target}", "queue-signal SIGSTOP", "detach",
                 ] for word in ("-ex", line))).stdout
    wait_until(lambda: target.states() == {"T"}, "every thread has stopped")
    tid = int(re.search(r"Current thread is .*LWP (\d+)", output)[1])
    return tid, *(int(word, 16) for word in re.findall(r"^@(\w+)$", output, re.M))


@pytest.mark.parametrize("offset", [0, len(LOADS_SP)], ids=["before", "after"])
@pytest.mark.parametrize("runtime", NEWEST[1:], ids=str)
def test_thread_that_resumes_after_a_catch(runtime, offset, keep):
    target = keep(start("busy", runtime, "Throws", parked=False))
    address = address_of(target, LOADS_SP + JUMPS) + offset
    tid, destination = stop_at(target, address, "$rax")
    thread = by_tid(clrpeek_json("stack", target, status=(0, 3)))[tid]
    assert_reaches_thread_start(thread)
    assert [int(frame["pc"], 16) for frame in thread["frames"][:2]] == [address, destination]
    assert thread["frames"][1] == managed(thread)[0]


def test_registers_that_a_stub_pushed(keep):
    target = keep(start("busy", LATEST, "Chain", parked=False))
    address = address_of(target, REUSES_RBX) + len(REUSES_RBX)
    tid, the_type, slot = stop_at(target, address, "$rbx", "$rsp + 0x58")
    roots = [root for root in clrpeek_json("roots", target, status=(0, 3))["roots"]
             if root.get("tid") == tid and root.get("register") == "rbx"]
    assert (int(roots[0]["slot"], 16), roots[0]["type"]) == (slot, "Busy.Link")
    assert int(roots[0]["object"], 16) != the_type
