"""`stack` on code that we did not write, live and from a core, against ClrMD."""

import contextlib
import http.client
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import clrpeek_json, core_of, oracle, start
from harness.frames import (assert_reaches_thread_start, assert_same_as_clrmd, by_tid, frame_of,
                            in_order, managed, methods, parked, positions)
from harness.real_programs import start_powershell

CLIENTS = 4
MAX_REQUESTS = 100_000


def check_live_and_core(target):
    """Gives the live answer."""
    with target.stopped():
        live = clrpeek_json("stack", target)
        with core_of(target) as core:
            from_core = by_tid(clrpeek_json("stack", core))
            clrmd = oracle("stacks", core)
    ours = by_tid(live)
    for tid, thread in ours.items():
        assert_reaches_thread_start(thread)
        assert all("method" in frame for frame in managed(thread)), methods(thread)
        assert managed(from_core[tid]) == managed(thread)
    for theirs in clrmd["threads"]:
        thread = ours[theirs["tid"]]
        if is_waiting(thread, theirs):
            assert_same_as_clrmd(thread, theirs)
        else:
            # ClrMD starts such a thread at its last transition frame, and so may miss the top.
            assert in_order(positions(theirs), positions(thread)), (methods(thread), theirs)
    return live


def is_waiting(ours, theirs):
    """Whether the thread left managed code through a transition frame and is blocked in libc."""
    waits = ("read", "poll", "epoll_wait", "pthread_cond_wait", "pthread_cond_timedwait")
    return (any(method.lstrip("_") in waits for method in methods(ours)[:3])
            and any(frame.get("transition", "").startswith(("InlinedCall", "HelperMethod"))
                    for frame in theirs["frames"][:1]))


def test_powershell_running_a_script(tmp_path, keep):
    target = keep(start_powershell(tmp_path))
    answer = check_live_and_core(target)
    assert frame_of(answer["threads"][0], "Microsoft.PowerShell.ManagedPSEntry.Main(string[])")
    (script,) = [thread for thread in answer["threads"]
                 if thread.get("name") == "Pipeline Execution Thread"]
    assert in_order(["System.Threading.Thread.Sleep(int)",
                     "Microsoft.PowerShell.Commands.ForEachObjectCommand.ProcessRecord()"],
                    methods(script))


def connect(port):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


@contextlib.contextmanager
def load(port):
    """Keeps a few requests in flight. Every one of them must succeed."""
    warm, done = threading.Barrier(CLIENTS + 1, timeout=120), threading.Event()

    def client():
        with connect(port) as connection:
            for number in range(MAX_REQUESTS):
                connection.request("GET", "/orders/2000")
                response = connection.getresponse()
                assert response.status == 200 and response.read().endswith(b'"order 1999"}]')
                if number == 5:
                    warm.wait()
                if done.is_set():
                    return

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            warm.wait()
            yield
        finally:
            done.set()
        for finished in clients:
            finished.result()


def test_aspnet_core_under_load(runtime, keep):
    target = keep(start("web", runtime))
    port = int(target.info["facts"]["url"].rsplit(":", 1)[1])
    keep(connect(port)).request("GET", "/hang")
    target.wait_ready()
    with load(port):
        for _ in range(10):
            for thread in clrpeek_json("stack", target)["threads"]:
                assert_reaches_thread_start(thread)
        answer = check_live_and_core(target)
    (hung,) = parked(answer, target).values()
    own_frames = target.info["threads"][0]["frames"]
    assert frame_of(hung, "Web.Program.Hang()")["line"] == own_frames[0]["line"]
    assert frame_of(hung, "HttpProtocol.ProcessRequests")["module"] == (
        "Microsoft.AspNetCore.Server.Kestrel.Core.dll")
