"""Waits for threads to block."""

import re
from typing import Any, Iterable, Mapping

from .commands import clrpeek_json
from .target import Target, wait_until


def by_name(answer: Any, tids: Mapping[Any, int]) -> dict[Any, Any]:
    threads = {thread["tid"]: thread for thread in answer["threads"]}
    return {name: threads[tid] for name, tid in tids.items() if tid in threads}


def settle(target: Target, tids: Mapping[Any, int], waiters: Iterable[Any]) -> None:
    """Threads nap between their spins, so that all sleep does not prove that all have arrived."""
    def is_on_condition(thread: Any) -> bool:
        methods = [frame.get("method", "") for frame in thread["frames"]]
        naps = any(re.search(r"\.(Thread\.Sleep|SpinWait)", each) for each in methods)
        return not naps and any(each.startswith("pthread_") for each in methods)

    def has_settled() -> bool:
        target.wait_parked()
        threads = by_name(clrpeek_json("stack", target, "--no-lines", status=(0, 3)), tids)
        return all(is_on_condition(threads[name]) for name in waiters)

    wait_until(has_settled, "the threads have stopped spinning")
