"""Liveness, retained sizes and root paths, against ClrMD."""

import http.client
from pathlib import Path

import pytest

import dotnet
from harness import LATEST, core_of, start
from harness.graphs import assert_graph_same_as_clrmd
from harness.heaps import GC_MODES


def test_every_way_of_holding_an_object(runtime, keep):
    target = keep(start("leaks", runtime, 2000))
    with target.stopped():
        assert_graph_same_as_clrmd(target, ["Marker", "string"])


@pytest.mark.parametrize("mode", ["server", "segments"])
def test_objects_of_every_layout_in_a_core(mode, keep):
    target = keep(start("heap", LATEST, 100_000, env=GC_MODES[mode]))
    assert_graph_same_as_clrmd(keep(core_of(target)), ["object", "Heap.Line"])


def test_powershell(tmp_path, keep):
    offline = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off",
               "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1", "HOME": str(tmp_path),
               "DOTNET_ROLL_FORWARD": "Major"}
    target = keep(start(dotnet.powershell(), LATEST, "-NoProfile", "-NonInteractive", "-File",
                        Path(__file__).with_name("hang.ps1"), env=offline))
    with target.stopped():
        assert_graph_same_as_clrmd(target, ["string"])


def test_aspnet_core(keep):
    target = keep(start("web", LATEST))
    connection = http.client.HTTPConnection(target.info["facts"]["url"].removeprefix("http://"))
    for _ in range(5):
        connection.request("GET", "/orders/500")
        assert connection.getresponse().read().endswith(b'"order 499"}]')
    connection.request("GET", "/hang")
    target.wait_ready()
    target.wait_parked()
    with target.stopped():
        assert_graph_same_as_clrmd(target, ["string"])
    connection.close()
