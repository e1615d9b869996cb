"""What is released: `make install`, the Debian packages and the static executable."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import abi
import mono
from cache import CHECKOUT
from harness import (BUILD, LATEST, THOROUGH, clrpeek, clrpeek_json, mono_program, start,
                     start_mono, wait_until)
from harness.commands import run
from harness.terminal import Terminal

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the root needs root")


def make(*arguments):
    settings = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    return run("make", "-C", CHECKOUT, f"BUILD={BUILD}", "LDCONFIG=true", *arguments,
               env=settings | {"DPKG_DEB_COMPRESSOR_LEVEL": "0"})


def inside(root):
    """What runs a command in `root`, with /proc and no environment."""
    (root / "proc").mkdir(exist_ok=True)
    return ["env", "-i", "TERM=xterm", shutil.which("unshare"), f"--root={root}", "--mount-proc"]


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module", params=["dotnet", "mono"])
def target(request):
    with (start(mono_program("idle"), LATEST) if request.param == "dotnet" else
          start_mono("idle", mono.DEBIAN, options=["--debug"])) as started:
        yield started


def assert_shows_stacks(target, *command):
    """The rest of the suite checks the build's own command against the runtimes."""
    with target.stopped():
        threads = json.loads(run(*command, "stack", target, "--json", cwd="/").stdout)["threads"]
        assert threads == clrpeek_json("stack", target)["threads"]
    assert [frame.get("method") for thread in threads
            for frame in thread["frames"]].count("Program.Descend(int)") == 2


class Transcript(Terminal):
    output = b""

    def wait_for(self, pattern):
        def shown():
            ended = self.process.poll() is not None
            self.output += self.read()
            found = re.search(pattern.encode(), self.output)
            assert found or not ended, self.output
            return found

        wait_until(shown, f"the terminal shows {pattern}")
        found = shown()
        self.output = self.output[found.end():]
        return found[found.lastindex or 0].decode()


# ---- make install ----

@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}")
    return folder


def test_installed_command(prefix, target):
    assert_shows_stacks(target, prefix / "bin/clrpeek")


def test_one_version(prefix):
    version = run("pkg-config", "--modversion", prefix / "lib/pkgconfig/clrpeek.pc").stdout
    assert run(prefix / "bin/clrpeek", "--version").stdout == f"clrpeek {version}"


def test_destdir_and_uninstall(tmp_path):
    root = tmp_path / "a stage"
    (root / "usr/bin").mkdir(parents=True)
    (root / "usr/bin/other").touch()
    places = [f"DESTDIR={root}", "PREFIX=/usr", "LIBDIR=/usr/lib64"]
    make("install", *places)
    assert files_in(root / "usr") >= {
        "bin/clrpeek", "include/clrpeek/clrpeek.h", "lib64/libclrpeek.so.0", "lib64/libclrpeek.a",
        "share/doc/clrpeek/NOTICES", "share/doc/clrpeek/LGPL-2.1", "share/doc/clrpeek/install.md",
        "share/doc/clrpeek/schemas/stack.json"}
    assert run("pkg-config", "--variable=libdir", "clrpeek.pc",
               cwd=root / "usr/lib64/pkgconfig").stdout == "/usr/lib64\n"
    make("uninstall", *places)
    assert files_in(root) == {"usr/bin/other"} and not list(root.rglob("*clrpeek*"))


if THOROUGH:
    @pytest.fixture(scope="module")
    def from_clone(tmp_path_factory):
        clone, folder = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("prefix")
        run("git", "clone", CHECKOUT, clone)
        subprocess.run(["sh", "-c", f"make && make install PREFIX={folder} LDCONFIG=true"],
                       cwd=clone, env={"PATH": os.defpath}, check=True)
        assert run("git", "status", "--short", cwd=clone).stdout == ""
        shutil.rmtree(clone)
        return folder

    def test_build_from_a_fresh_clone(from_clone, target):
        assert_shows_stacks(target, from_clone / "bin/clrpeek")


# ---- The examples ----

@pytest.fixture(scope="module")
def library_settings(prefix):
    return os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
                         "LD_LIBRARY_PATH": f"{prefix}/lib"}


@pytest.fixture(scope="module", params=["shared", "archive"])
def c_example(request, library_settings, tmp_path_factory):
    def flags(*options):
        return run("pkg-config", *options, "clrpeek", env=library_settings).stdout.split()

    libraries = flags("--libs") if request.param == "shared" else [
        word.replace("-lclrpeek", "-l:libclrpeek.a") for word in flags("--static", "--libs")]
    program = tmp_path_factory.mktemp("example") / "stacks"
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", CHECKOUT / "examples/stacks.c",
        *flags("--cflags"), *libraries, "-o", program)
    return program


def test_c_example(c_example, library_settings, target):
    with target.stopped():
        text = run(c_example, target, env=library_settings).stdout
        threads = clrpeek_json("stack", target)["threads"]
    assert "Program.Descend(int)" in text
    assert [line.split(" at /")[0].strip() for line in text.splitlines()] == [
        line for thread in threads for line in [f"Thread {thread['tid']}"] + [
            frame["method"] for frame in thread["frames"] if frame["kind"] == "managed"]]
    assert "/no/core" in run(c_example, "/no/core", env=library_settings, status=1).stderr


def test_python_example(library_settings, target):
    example = [sys.executable, CHECKOUT / "examples/heap.py"]
    with target.stopped():
        lines = run(*example, target, env=library_settings).stdout.splitlines()
        types = clrpeek_json("heap", target)["types"]
    assert [line.split(None, 2) for line in lines[1:21]] == [
        [str(each["bytes"]), str(each["count"]), each["name"]] for each in types[:20]]
    assert "/no/core" in run(*example, "/no/core", env=library_settings, status=1).stderr


def test_examples_of_objects(library_settings, tmp_path, keep):
    flags = run("pkg-config", "--cflags", "--libs", "clrpeek", env=library_settings).stdout.split()
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", CHECKOUT / "examples/objects.c", *flags,
        "-o", tmp_path / "objects")
    ledger = keep(start("ledger", LATEST))
    sides = clrpeek_json("query", ledger, """
        SELECT address, size, source, field FROM objects JOIN refs ON target = address
        WHERE type = 'Ledger.Side'""")["rows"]
    assert {side["field"] for side in sides} == {"Left", "Right"}
    expected = ["static Ledger.Side.Made: 2"]
    for side in sides:
        expected += [f"{side['address']} retains {side['size']} bytes: 100000",
                     f"    held by {side['source']} {side['field']}"]
    for example in [tmp_path / "objects"], [sys.executable, "-B", CHECKOUT / "examples/objects.py"]:
        def lines(*arguments):
            return run(*example, ledger, *arguments, env=library_settings).stdout.splitlines()

        assert lines("Ledger.Side", "Bottom.Length") == expected
        assert lines("Ledger.Litter", "Id")[0].endswith(" is garbage: no field Id")


# ---- The manual and the completions ----

@pytest.fixture(scope="module")
def options():
    """The long options of each command."""
    names = re.findall(r"^  ([a-z][a-z-]+)", clrpeek("--help").stdout, re.M)
    found = {name: re.findall(r"^ +(?:-\w, )?(--\S+)", clrpeek(name, "--help").stdout, re.M)
             for name in names}
    assert "--args" in found["stack"]
    return found


def test_man_page(prefix, options):
    page = run("man", "--warnings=w", "--manpath", prefix / "share/man", "clrpeek",
               env=os.environ | {"MANWIDTH": "100", "LC_ALL": "C.UTF-8"})
    assert page.stderr == ""
    _, *parts = re.split(r"^   clrpeek (\S+)", page.stdout, flags=re.M)
    assert {name: re.findall(r"^ {7}(?:-\w, )?(--\S+)", text, re.M)
            for name, text in zip(parts[::2], parts[1::2])} == options


def completed(shell, lines, prefix, folder):
    """The last word of each line after Tab, or None if the shell has no one answer."""
    settings = {"PATH": f"{folder}/bin:{os.defpath}", "HOME": str(folder), "TERM": "dumb",
                "XDG_DATA_DIRS": f"{prefix}/share"}
    if shell == "fish":
        script = "for line in $argv; echo (complete -C $line | string split -f 1 \\t); end"
        offers = run("fish", "--no-config", "-C",
                     f"set -p fish_complete_path {prefix}/share/fish/vendor_completions.d",
                     "-c", script, *lines, env=settings, cwd=folder).stdout
        return [words[0].rstrip("/") if len(words) == 1 else None
                for words in map(str.split, offers.splitlines())]

    (folder / ".bashrc").write_text(". /usr/share/bash-completion/bash_completion\n")
    (folder / ".zshrc").write_text(f"fpath+={prefix}/share/zsh/site-functions; bindkey -e\n"
                                   "autoload compinit; compinit -u -D; unsetopt auto_list\n")
    words = []
    with Transcript(shell, "-i", env=settings, cwd=folder) as terminal:
        for line in lines:
            # What precedes the % shows whether the word was finished. Ctrl-A goes to the start.
            terminal.press(f"{line}\t%\x01echo $((6 * 7)) \r")
            found = re.search(r"(\S+)[ =/]%$", terminal.wait_for(r"42 (clrpeek.*%)\r"))
            words.append(found and found[1])
    return words


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(shell, prefix, options, latest_stacks, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/clrpeek").write_text(
        f"#!/bin/sh\n# Other tests have targets too.\n"
        f"{prefix}/bin/clrpeek \"$@\" | awk 'NR == 1 || $1 == {latest_stacks}'\n")
    (tmp_path / "bin/clrpeek").chmod(0o755)
    (tmp_path / "bin/shop-server").touch(0o755)
    (tmp_path / "saved.core").touch()
    (tmp_path / "symbols").mkdir()
    expected = {
        "stac": "stack", "help thr": "threads", "--lic": "--licenses", "stack --ar": "--args",
        "heap --ar": None, "stack sa": "saved.core", "top sa": None, "top ": str(latest_stacks),
        "stack --symbols s": "symbols", "heap --top sa": None, "dump 1 -o sa": "saved.core",
        "record --format sp": "speedscope", "methods --spelling r": "reflection",
        "record -- shop-s": "shop-server",
    }
    for name, spellings in options.items():
        for option in spellings:
            if sum(other.startswith(option[:-1]) for other in spellings) == 1:
                expected[f"{name} {option[:-1]}"] = option
    words = completed(shell, [f"clrpeek {line}" for line in expected], prefix, tmp_path)
    assert dict(zip(expected, words)) == expected


# ---- Debian packages ----

@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    make("deb", f"DIST={folder}")
    return {path.name.partition("_")[0]: path for path in folder.iterdir()}


def names_in(relations):
    return set(re.findall(r"(?:^|, )([\w.+-]+)", relations, re.M))


def needed_by(package):
    """All that it depends on, directly or not."""
    names, found = None, names_in(run("dpkg-deb", "--field", package, "Depends").stdout)
    while found != names:
        names = found
        found = names | names_in(run("dpkg-query", "-Wf", r"${Depends}\n", *names).stdout)
    return names


@pytest.fixture(scope="module")
def unpacked(packages, tmp_path_factory):
    """A root with the package, and the shared libraries of the packages that it needs."""
    root = tmp_path_factory.mktemp("root")
    run("dpkg-deb", "--extract", packages["clrpeek"], root)
    listing = run("dpkg-query", "--listfiles", *needed_by(packages["clrpeek"])).stdout
    run("cp", "--parents", *re.findall(r"^/\S*\.so\.[\d.]+$", listing, re.M), root)
    return root


@needs_root
def test_package_with_only_what_it_depends_on(unpacked, target):
    assert_shows_stacks(target, *inside(unpacked), "/usr/bin/clrpeek")


def test_packages_share_out_the_files(packages):
    assert not [name for name in needed_by(packages["clrpeek"]) if "mono" in name]
    owners = {}
    for name, package in packages.items():
        for path in re.findall(r"^[^d].*? \./usr/(\S+)", run("dpkg-deb", "-c", package).stdout,
                               re.M):
            assert owners.setdefault(path, name) == name
        assert f"share/doc/{name}/copyright" in owners
    assert {Path(path).name: name for path, name in owners.items()}.items() >= {
        "clrpeek.1.gz": "clrpeek", "_clrpeek": "clrpeek", "libclrpeek.so.0": "libclrpeek0",
        "libclrpeek.so": "libclrpeek-dev", "clrpeek.pc": "libclrpeek-dev",
        "libclrpeek-embed.so.0": "libclrpeek-embed0", "embed.h": "libclrpeek-embed-dev",
        "libmono-profiler-clrpeek.so": "clrpeek-mono-profiler"}.items()


# ---- The static executable ----

@pytest.fixture(scope="module")
def static(tmp_path_factory):
    folder = tmp_path_factory.mktemp("static")
    make("static", f"DIST={folder}")
    return folder / "clrpeek"


@pytest.fixture
def alone(static, tmp_path):
    """The static executable's command, in a root that holds nothing else."""
    os.link(static, tmp_path / "clrpeek")
    return [*inside(tmp_path), "/clrpeek"]


@needs_root
def test_static_in_an_empty_root(alone, target):
    assert_shows_stacks(target, *alone)
    listed = json.loads(run(*alone, "ps", "--json", status=(0, 3)).stdout)["processes"]
    assert target.pid in [process["pid"] for process in listed]
    assert "Program.Descend" in run(*alone, "report", target).stdout


@needs_root
def test_static_top_needs_no_terminfo(alone, latest_stacks):
    with Transcript(*alone, "top", latest_stacks, "--wall") as terminal:
        terminal.wait_for(r"\x1b\[\?1049h")
        terminal.wait_for(r"Park\.Here")
        terminal.press("q")
        terminal.wait_for(r"\x1b\[\?1049l")
        assert terminal.process.wait() == 0


@needs_root
def test_static_reads_utf16_without_converters(alone, tmp_path):
    (tmp_path / "log").write_text("naïve 😀\n", encoding="utf-16")
    (tmp_path / "store").mkdir()
    assert run(*alone, "symbolicate", "/store", "/log").stdout == "naïve 😀\n"


def test_notices_cover_all_that_is_linked(static):
    notices = run(static, "--licenses").stdout
    assert notices.startswith(clrpeek("--licenses").stdout)
    assert (CHECKOUT / "NOTICES").read_text() in notices
    link_map = (BUILD / "packaging/clrpeek-static.map").read_text()
    archives = {os.path.realpath(path) for path in set(re.findall(r"^(/usr/\S+\.a)\(", link_map,
                                                                  re.M))}
    packages = names_in(run("dpkg-query", "--search", *archives).stdout)
    assert {"libc6-dev", "libelf-dev", "libcapstone-dev"} <= packages
    for package in packages:
        assert Path("/usr/share/doc", package, "copyright").read_text() in notices, package
    for licence in ("LGPL-2.1", "LGPL-3", "GPL-3"):
        assert Path("/usr/share/common-licenses", licence).read_text() in notices


# ---- The check of the ABI, which `make abi` applies to the real libraries ----

SAMPLE = """#include <stdint.h>
#define CLRPEEK_NONE 7
enum clrpeek_flags { CLRPEEK_A = 1, CLRPEEK_B = 2 };
struct clrpeek_error { uint64_t status; };
struct clrpeek_frame { uint64_t pc; uint32_t line; uint32_t token; };
struct clrpeek_thread { const struct clrpeek_frame *frame; uint32_t tid; };
typedef int clrpeek_visitor(const struct clrpeek_thread *thread);
int clrpeek_walk(uint32_t depth, clrpeek_visitor *visit) { return 0; }
"""


def sample_facts(folder, source):
    header = folder / "clrpeek/sample.h"
    header.parent.mkdir()
    header.write_text(source)
    run("gcc", "-g", "-shared", "-x", "c", header, "-o", folder / "sample.so")
    return abi.facts_of(folder / "sample.so", header)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    return sample_facts(tmp_path_factory.mktemp("baseline"), SAMPLE)


@pytest.mark.parametrize("old, new, broken", [
    ("token;", "token; uint64_t sp;", None),
    ("= 2 };", "= 2, CLRPEEK_C = 4 }; void clrpeek_more(void) {}", None),
    ("uint32_t line; uint32_t token;", "uint32_t token; uint32_t line; uint64_t sp;", ".line"),
    ("uint64_t pc;", "uint64_t sp; uint64_t pc;", "clrpeek_frame.pc"),
    ("uint32_t line;", "float line;", "clrpeek_frame.line"),
    ("uint32_t tid;", "uint32_t tid; uint32_t in_the_padding;", "in_the_padding"),
    ("status;", "status; uint64_t more;", "struct clrpeek_error was"),
    ("B = 2", "B = 4", "CLRPEEK_B"),
    ("NONE 7", "NONE 8", "CLRPEEK_NONE"),
    ("*thread)", "*thread, void *context)", "clrpeek_visitor"),
    ("uint32_t depth", "uint64_t depth", "clrpeek_walk"),
    ("int clrpeek_walk", "static int clrpeek_walk", "clrpeek_walk"),
])
def test_abi_check(baseline, tmp_path, old, new, broken):
    source = SAMPLE.replace(old, new, 1) + "void clrpeek_last(void) {}\n"
    assert old in SAMPLE
    problems = "\n".join(abi.breaks(baseline, sample_facts(tmp_path, source)))
    assert broken in problems if broken else not problems
