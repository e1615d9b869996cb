"""libmono-profiler-clrpeek.so, against known counts, genhtml, perf and a VTune collector."""

import os
import re
import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest

import mono
from harness.commands import run
from harness.embedding import HOSTS, build_option, environment, mono_command

SOURCES = mono.PROGRAMS / "covered"
ALL_FORMATS = "lcov=out.info,cobertura=cobertura.xml,coverage=mono.xml"

every_version = pytest.mark.parametrize("mono_runtime", mono.VERSIONS, ids=str)


def marked(pattern):
    """{(file name, line): what the pattern captured} for the comments that match."""
    return {(path.name, number): found[1] for path in SOURCES.rglob("*.cs")
            for number, line in enumerate(path.read_text().splitlines(), 1)
            if (found := re.search(f"// {pattern}$", line))}


KNOWN = {place: int(hits) for place, hits in marked(r"hits (\d+)").items()}


def profile(folder, options, *arguments, runtime=mono.DEBIAN, program=None, before=(), flags=(),
            status=0, **more):
    return run(*before, mono_command(runtime), *flags, f"--profile=clrpeek:{options}",
               program or mono.build(SOURCES), *arguments, cwd=folder, status=status,
               env=environment(runtime, **more))


def read_lcov(path):
    """Hits by (file name, line) and by function. Checks each record's totals."""
    lines, functions = {}, {}
    for record in path.read_text().split("end_of_record\n")[:-1]:
        name = os.path.basename(re.search(r"^SF:(.*)", record, re.M)[1])
        own = {(name, int(line)): int(hits)
               for line, hits in re.findall(r"^DA:(\d+),(\d+)$", record, re.M)}
        called = {function: int(hits)
                  for hits, function in re.findall(r"^FNDA:(\d+),([^,\n]+)$", record, re.M)}
        assert set(re.findall(r"^FN:\d+,(.*)", record, re.M)) == set(called)
        assert f"FNF:{len(called)}\nFNH:{sum(map(bool, called.values()))}\n" in record
        assert f"LF:{len(own)}\nLH:{sum(map(bool, own.values()))}\n" in record
        lines |= own
        functions |= called
    return lines, functions


def highest(places_and_hits):
    lines = {}
    for path, line, hits in places_and_hits:
        place = os.path.basename(path), int(line)
        lines[place] = max(lines.get(place, 0), int(hits))
    return lines


@every_version
@pytest.mark.parametrize("symbols", ["mdb", "pdb"])
def test_counts_in_every_format(tmp_path, mono_runtime, symbols):
    result = profile(tmp_path, ALL_FORMATS, runtime=mono_runtime,
                     program=mono.build(SOURCES, symbols))
    assert result.stderr == ""
    lines, functions = read_lcov(tmp_path / "out.info")
    assert {place: lines[place] for place in KNOWN} == KNOWN
    assert functions["Covered.Crate`1:Keep(T)"] == 4
    assert functions["Covered.Unused:Never(T)"] == 0
    assert functions["Covered.Sums:Größe()"] == 1
    assert [hits for name, hits in sorted(functions.items()) if ":Twin() 0x" in name] == [1, 0]

    cobertura = ElementTree.parse(tmp_path / "cobertura.xml").getroot()
    for path in "lines/line", "methods/method/lines/line":
        assert lines == highest((each.get("filename"), line.get("number"), line.get("hits"))
                                for each in cobertura.iter("class") for line in each.findall(path))
    covered = sum(map(bool, lines.values()))
    assert [cobertura.get(name) for name in ("lines-valid", "lines-covered", "line-rate")] == [
        str(len(lines)), str(covered), f"{covered / len(lines):.4f}"]

    own = ElementTree.parse(tmp_path / "mono.xml").getroot()
    assert lines == highest((method.get("filename"), each.get("line"), each.get("counter"))
                            for method in own.iter("method") for each in method)
    columns = "method-count", "full", "partial"
    totals = {each.get("name"): [int(each.get(name)) for name in columns]
              for each in own if each.tag != "method"}
    assert totals["Parts"] == [2, 1, 0] and totals["Covered.Sums"] == [5, 3, 1]
    assert totals["Covered.Unused"] == [1, 0, 0]
    assert totals["Parts"][0] + totals["covered"][0] == len(functions)


def test_genhtml_finds_the_same_totals(tmp_path):
    profile(tmp_path, "lcov=out.info")
    report = tmp_path / "out.info"
    lines, functions = read_lcov(report)
    text = report.read_text()
    report.write_text(re.sub(r"SF:.*/tests/programs/mono", f"SF:{mono.PROGRAMS}", text))
    result = run("genhtml", report, "--output-directory", tmp_path / "html")
    assert result.stderr == ""
    for name, counts in ("lines", lines), ("functions", functions):
        assert f"({sum(map(bool, counts.values()))} of {len(counts)} {name})" in result.stdout


def test_names_with_any_bytes_stay_text(tmp_path):
    source = 'a<&>"é.cs'
    (tmp_path / source).write_text("class C { static void Main() { Odd___(); }\n"
                                   "static void Odd___() { System.Console.Out.Flush(); } }")
    run("mcs", "-debug", "-out:odd.exe", source, cwd=tmp_path)
    program = tmp_path / "odd.exe"
    program.write_bytes(program.read_bytes().replace(b"Odd___", b'<\n\xff,"&'))
    profile(tmp_path, ALL_FORMATS, program=program)
    name = '<\ufffd\ufffd,"&'
    assert read_lcov(tmp_path / "out.info")[1][f"C:{name}()".replace(",", ";")] == 1
    for report, spelling in ("cobertura.xml", name), ("mono.xml", f"{name} ()"):
        tree = ElementTree.parse(tmp_path / report)
        assert spelling in [method.get("name") for method in tree.iter("method")]
        assert str(tmp_path / source) in [each.get("filename") for each in tree.iter()]


@pytest.mark.parametrize("filters, expected", [
    ("assembly=P*", {"Parts.Small:Twice(int)": 4, "Parts.Small:Half(int)": 0}),
    ("exclude-assembly=covered,exclude-method=*:Half", {"Parts.Small:Twice(int)": 4}),
    ("method=Covered.Sums:Pick(*,int),method=Parts.*:T*", {
        "Covered.Sums:Pick(System.Collections.Generic.Dictionary`2<string; T>;int)": 3,
        "Parts.Small:Twice(int)": 4}),
])
def test_filters(tmp_path, filters, expected):
    profile(tmp_path, f"{filters},lcov=out.info")
    assert read_lcov(tmp_path / "out.info")[1] == expected


@every_version
@pytest.mark.parametrize("how, status, runs", [("domains", 0, 5), ("exit", 7, 1), ("throw", 1, 1)])
def test_counts_survive(tmp_path, mono_runtime, how, status, runs):
    result = profile(tmp_path, "lcov=out.info", how, runtime=mono_runtime, status=status)
    assert "clrpeek" not in result.stderr.partition("Unhandled")[0]
    functions = read_lcov(tmp_path / "out.info")[1]
    assert functions["Covered.Sums:Total(int)"] == runs
    assert functions["Parts.Small:Twice(int)"] == 4 * runs


@every_version
def test_precompiled_code_is_named_and_the_advice_works(tmp_path, mono_runtime):
    shutil.copytree(mono.build(SOURCES).parent, tmp_path, dirs_exist_ok=True)
    run(mono_command(mono_runtime), "--aot", "Parts.dll", cwd=tmp_path,
        env=environment(mono_runtime))
    for flags, hits in ([], 0), (["-O=-aot"], 4):
        result = profile(tmp_path, "lcov=out.info", runtime=mono_runtime, flags=flags,
                         program=tmp_path / "covered.exe")
        assert ("Parts runs precompiled code" in result.stderr) == (not hits)
        assert read_lcov(tmp_path / "out.info")[1]["Parts.Small:Twice(int)"] == hits


def test_the_last_program_to_end_has_the_file(tmp_path):
    profile(tmp_path, "lcov=out.info,assembly=covered,method=*:Main", "child")
    assert list(read_lcov(tmp_path / "out.info")[1]) == ["Covered.Program:Main(string[])"]


def test_missing_symbols_are_named(tmp_path):
    shutil.copytree(mono.build(SOURCES).parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "Parts.dll.mdb").unlink()
    result = profile(tmp_path, "lcov=out.info,assembly=Parts", program=tmp_path / "covered.exe")
    assert "Parts is not covered: it has no .pdb or .mdb" in result.stderr
    assert "nothing was covered" in result.stderr


@pytest.mark.parametrize("options, flags, message", [
    ("", [], "nothing was asked for"),
    ("lcof=x", [], "'lcof=x' is not an option; the options"),
    ("lcov", [], "'lcov' is not an option"),
    ("lcov=a,lcov=b", [], "lcov is given twice"),
    ("lcov=a,cobertura=a", [], "are given the same file"),
    ("lcov=no/such", [], "cannot write no/such: No such file or directory"),
    ("jitdump=no", [], "cannot write no/jit-"),
    ("jitdump,assembly=x", [], "filters apply only to coverage"),
    ("lcov=a,method=Main(", [], "lack a closing"),
    ("vtune", [], "vtune: "),
    ("lcov=a", ["--interpreter"], "interpreter does not count coverage"),
])
def test_wrong_start(tmp_path, options, flags, message):
    result = profile(tmp_path, options, flags=flags, status=2)
    assert result.stderr.startswith("clrpeek profiler: ") and message in result.stderr


[(_, SPIN_LINE)] = marked("(spins)")
SPIN = "Covered.Program:Spin (long)"


@every_version
def test_perf_inject_gives_names_and_lines(tmp_path, mono_runtime):
    perf = ["perf", "--buildid-dir", tmp_path / "cache"]
    record = [*perf, "record", "--quiet", "--clockid=mono", "--event=cpu-clock:u", "--freq=500",
              "--no-buildid", "--no-bpf-event", "--output=perf.data"]
    probe = run(*record, "true", cwd=tmp_path, status=(0, 1, 255))
    if probe.returncode:
        pytest.skip("this kernel does not let perf record")
    profile(tmp_path, f"jitdump={tmp_path}", "spin", runtime=mono_runtime, before=record)
    run(*perf, "inject", "--jit", "-i", "perf.data", "-o", "jit.data", cwd=tmp_path)
    samples = run(*perf, "script", "-i", "jit.data", "-F", "ip,sym,dso", cwd=tmp_path).stdout
    [(image, count)] = Counter(re.findall(re.escape(SPIN) + r" \((.*)\)", samples)).items()
    assert count > 10

    report = run(*perf, "script", "-i", "jit.data", "-F", "ip,sym,srcline", "--dsos",
                 os.path.basename(image), cwd=tmp_path).stdout
    assert Counter(re.findall(r"Program\.cs:(\d+)", report)) == {str(SPIN_LINE): count}
    # The table starts where the code does, and ends where it ends.
    start, size = (int(word, 16) for word in run("nm", "--print-size", image).stdout.split()[:2])
    table = run("readelf", "--debug-dump=decodedline", image).stdout
    addresses = [int(word, 16) for word in re.findall(r"Program\.cs +\S+ +(\w+)", table, re.M)]
    assert (addresses[0], addresses[-1]) == (start, start + size)


@every_version
def test_vtune_collector_gets_each_method_once(tmp_path, mono_runtime):
    if not build_option("ittapi"):
        pytest.skip("built without ittapi")
    result = profile(tmp_path, "vtune", "spin", runtime=mono_runtime, flags=["-O=-inline"],
                     INTEL_JIT_PROFILER64=str(HOSTS / "libcollector.so"))
    events = [line.split("\t")[1:] for line in result.stderr.splitlines()]
    ids, names, addresses = ([event[column] for event in events] for column in range(3))
    assert len(set(ids)) == len(set(addresses)) == len(events)
    assert {"Covered.Crate`1<int>:Keep (int)", "Covered.Crate`1<T_REF>:Keep (T_REF)"} <= set(names)

    _, _, _, size, assembly, file, table = events[names.index(SPIN)]
    ends, lines = zip(*(map(int, entry.split(":")) for entry in table.split()))
    assert assembly == "covered" and file.endswith("covered/Program.cs")
    assert list(ends) == sorted(set(ends)) and ends[-1] == int(size)
    assert set(lines) == set(range(SPIN_LINE - 2, SPIN_LINE + 2))
