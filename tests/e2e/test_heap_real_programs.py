"""The heaps of programs that we did not write, against ClrMD."""

import contextlib
import http.client

from harness import LATEST, clrpeek_json, start
from harness.heaps import GC_MODES, assert_heap_same_as_clrmd
from harness.real_programs import start_powershell


def check(target):
    """Gives the names of its types."""
    with target.stopped():
        answer = assert_heap_same_as_clrmd(target)
        assert clrpeek_json("verify", target)["objects"] == answer["objects"]
    names = {entry["name"] for entry in answer["types"]}
    assert not [name for name in names if "<type 0x" in name]
    return names


def test_powershell(tmp_path, keep):
    assert "System.Management.Automation.PSObject" in check(keep(start_powershell(tmp_path)))


def test_aspnet_core_after_some_requests(keep):
    target = keep(start("web", LATEST, env=GC_MODES["datas"], parked=False))
    address = target.info["facts"]["url"].removeprefix("http://")
    connection = keep(contextlib.closing(http.client.HTTPConnection(address, timeout=120)))
    for _ in range(20):
        connection.request("GET", "/orders/2000")
        assert connection.getresponse().read().endswith(b'"order 1999"}]')
    target.wait_parked()
    assert "Microsoft.AspNetCore.Http.DefaultHttpContext" in check(target)
