"""The tables of src/classlib, against what reflection finds in each runtime's class library."""

import collections
import contextlib
import os
import re
import shutil

import mono
import private_names
import pytest
from harness import LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, mono_program
from harness.commands import driver, run
from harness.target import Target
from harness.waits import by_name, settle

Row = collections.namedtuple("Row", "kind id owner is_optional names")

CORE_LIBRARY = "System.Private.CoreLib.dll"
DOTNET_ASSEMBLIES = ["System.Collections", "System.Collections.Concurrent", "System.Net.Sockets",
                     "System.Threading", "System.Threading.Channels", "System.Net.Http",
                     "System.Net.Security", "System.Diagnostics.Process", "System.Linq.Parallel",
                     "System.Text.RegularExpressions", "System.Threading.Tasks.Parallel",
                     "System.Collections.NonGeneric", "System.Private.Uri",
                     "System.Net.Primitives", "System.Collections.Immutable"]
MONO_ASSEMBLIES = ["System", "System.Core", "System.Net.Http"]
# They come with ASP.NET Core or a package, and test_requests.py meets them in a running service.
ON_TOP = ("Microsoft.AspNetCore.", "System.IO.Pipelines.", "Microsoft.Extensions.",
          "Microsoft.Data.", "Npgsql.")


def rows_of(core_assembly):
    lines = driver("classlib_rows", *core_assembly.split()).stdout.splitlines()
    return [Row(kind, int(number), int(owner), optional == "1", names)
            for kind, number, owner, optional, names in map(str.split, lines)]


def reflect(runtime):
    """The core assembly's name and version, and for each kind of member, each type's names."""
    program = mono_program("members", "pdb")
    if isinstance(runtime, mono.Mono):
        command = runtime.command(program, *(runtime.prefix / f"lib/mono/4.5/{name}.dll"
                                             for name in MONO_ASSEMBLIES))
    else:
        command = [runtime.host, program,
                   *(runtime.framework / f"{name}.dll" for name in DOTNET_ASSEMBLIES)]
    core_assembly, *lines = run(*command).stdout.splitlines()
    members = collections.defaultdict(lambda: collections.defaultdict(set))
    for kind, owner, name in (line.split(" ", 2) for line in lines):
        members[kind][owner].add(name)
    return core_assembly, members


def matching(row, names):
    pattern = re.compile(re.escape(row.names).replace(r"\*", ".*").replace(r"\|", "|"))
    return [name for name in names if pattern.fullmatch(name)]


def unresolved(rows, members):
    methods = [f"{owner}.{name}" for owner, names in members["method"].items() for name in names]
    types = collections.defaultdict(list)
    for row in rows:
        if row.kind == "type":
            types[row.id] += matching(row, members["type"])

    def resolves(row):
        if row.kind in ("field", "static"):
            assert row.owner in types, row
            return all(matching(row, members[row.kind][owner]) for owner in types[row.owner])
        return matching(row, members["type"] if row.kind == "type" else methods)

    return [row.names for row in rows
            if not row.is_optional and not row.names.startswith(ON_TOP) and not resolves(row)]


@pytest.mark.parametrize("runtime", [*OLDEST, *NEWEST, *mono.VERSIONS], ids=str)
def test_every_required_row_resolves(runtime):
    core_assembly, members = reflect(runtime)
    rows = rows_of(core_assembly)
    assert unresolved(rows, members) == []
    other = "System.Private.CoreLib 10" if isinstance(runtime, mono.Mono) else "mscorlib 4"
    assert len(unresolved(rows_of(other), members)) > 10


def with_names(names, folder, runtime):
    """A copy of the runtime in whose core library some names are others of the same length."""
    def place(source, destination):
        # The host and the engine look for the rest beside their own real files.
        is_anchor = os.path.basename(source) in ("dotnet", "libcoreclr.so", CORE_LIBRARY)
        (shutil.copy if is_anchor else os.symlink)(source, destination)

    shutil.copytree(runtime.root, folder, copy_function=place)
    (library,) = folder.rglob(CORE_LIBRARY)
    for old, new in names.items():
        library.write_bytes(library.read_bytes().replace(f"{old}\0".encode(), f"{new}\0".encode()))
    return folder / "dotnet"


def with_renamed(name, folder):
    return with_names({name: f"{name[:-1]}X"}, folder, LATEST)


@pytest.mark.parametrize("field, waiter", [("_writeLockOwnerId", "read"), ("_owners", "write"),
                                           ("t_rwc", "write")])
def test_a_renamed_field_is_a_gap_that_names_it(field, waiter, keep, tmp_path):
    host = with_renamed(field, tmp_path / "dotnet")
    keep(contextlib.ExitStack()).callback(shutil.rmtree, host.parent)
    target = keep(Target([host, mono_program("hangs", "pdb"), "waits"]))
    target.wait_ready()
    tids = target.info["tids"]
    settle(target, tids, [waiter, "thin"])
    answer = clrpeek_json("threads", target, status=3)
    assert any(re.search(f"field {field}.* of System.Threading.ReaderWriterLockSlim was not found",
                         warning) for warning in answer["warnings"])
    threads = by_name(answer, tids)
    wait = threads[waiter]["waits_for"]
    assert wait["owner_unknown"] and "released" not in wait and "owners" not in wait
    assert threads["thin"]["waits_for"]["owners"] == [tids["holder"]]
    assert field in clrpeek("threads", target, status=3).stderr


def test_a_version_with_no_table_takes_no_neighbours():
    assert not driver("classlib_rows", "System.Private.CoreLib", 99, status=1).stdout


@pytest.mark.parametrize("name, words", [
    ("WaitOnEvent", "method System.Threading.ReaderWriterLockSlim.WaitOnEvent"),
    ("SetOnCountdownMres", "type System.Threading.Tasks.Task.SetOnCountdownMres")])
def test_a_renamed_type_or_wait_method_is_a_gap_though_not_in_use(name, words, keep, tmp_path):
    host = with_renamed(name, tmp_path / "dotnet")
    keep(contextlib.ExitStack()).callback(shutil.rmtree, host.parent)
    target = keep(Target([host, mono_program("hangs", "pdb"), "nothing"]))
    target.wait_ready()
    target.wait_parked()
    for command in ["threads", "async"]:
        assert clrpeek_json(command, target, status=3)["warnings"] \
            == [f"the {words} was not found in the class library"]


def test_the_lint_finds_a_private_name_outside_the_tables(tmp_path):
    for folder in ["src/analysis", "src/classlib"]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.c").write_text('f("m_action");\ng("a_b");\n"System.Threading.X"\n')
    assert [each.split(" ")[0] for each in private_names.violations(tmp_path)] \
        == ["src/analysis/a.c:1:", "src/analysis/a.c:3:"]
