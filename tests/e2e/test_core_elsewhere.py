"""Cores whose files are gone: finding those on this machine, and fetching them from a server."""

import base64
import contextlib
import os
import re
import shlex
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import cpus
import dotnet
import mono
import publish
from harness import (CLRPEEK, NEWEST, OLDEST, Target, clrpeek, clrpeek_json, core_of,
                     mono_program, oracle_command, program, start_mono, wait_until)
from harness.commands import run
from harness.cores import kernel_core
from harness.deployments import serve
from harness.frames import frame_of
from harness.symbol_server import symbol_server
from harness.target import TIMEOUT

KINDS = ["normal", "triage", "withheap", "full", "gcore", "dump"]
FRAMEWORK = "shared/Microsoft.NETCore.App"
RUNTIME_PACK = f"Microsoft.NETCore.App.Runtime.{cpus.HOST.rid}"
SAMPLE = dotnet.BY_MAJOR[10]


def answers(core, *options, heap=True, status=(0, 3), **how):
    commands = ["stack", "heap"] if heap else ["stack"]
    return [clrpeek_json(command, core, *options, status=status, **how) for command in commands]


def has_heap(kind):
    return kind not in ("normal", "triage")


@contextlib.contextmanager
def departed(folder, runtime, kinds, mode=0o755, name="idle.dll"):
    """Cores of a program, and their answers, from before its folder and its runtime's were moved.

    The kernel keeps an assembly's stamp only if its `mode` makes it executable."""
    there = folder / "there"
    for part in (FRAMEWORK, "host"):
        shutil.copytree(runtime.root / part, there / part)
    shutil.copy(runtime.host, there)
    app = shutil.copytree(program("idle").parent, there / "app")
    (app / "idle.dll").rename(app / name)
    (app / "idle.runtimeconfig.json").rename((app / name).with_suffix(".runtimeconfig.json"))
    for assembly in there.rglob("*.dll"):
        assembly.chmod(mode)
    with contextlib.ExitStack() as stack:
        stack.callback(shutil.rmtree, folder)
        target = stack.enter_context(Target([there / "dotnet", app / name], runtime=runtime))
        target.wait_ready()
        cores = {}
        for kind in kinds:
            target.wait_parked()
            if kind == "kernel":
                cores[kind] = kernel_core(target)
            elif kind == "dump":
                cores[kind] = folder / "dump"
                clrpeek("dump", target, "-o", cores[kind])
            else:
                cores[kind] = stack.enter_context(core_of(target, kind))
        before = {kind: answers(core, heap=has_heap(kind)) for kind, core in cores.items()}
        kept = there.rename(folder / "kept")
        yield SimpleNamespace(cores=cores, before=before, there=there, kept=kept, app=kept / "app",
                              files=[path for path in kept.rglob("*") if path.is_file()])


@pytest.fixture(scope="module")
def gone(tmp_path_factory):
    with departed(tmp_path_factory.mktemp("gone"), SAMPLE, KINDS) as made:
        made.core = made.cores["withheap"]
        yield made


@pytest.fixture
def home(tmp_path):
    """An empty home, which holds the symbol cache. Requests in its `env` go through no proxy."""
    folder = tmp_path / "home"
    folder.mkdir()
    env = {name: value for name, value in os.environ.items()
           if "proxy" not in name.lower() and not name.startswith("CLRPEEK_SYMBOL_")}
    yield SimpleNamespace(folder=folder, cache=folder / ".dotnet/symbolcache",
                          env=env | {"HOME": str(folder)})
    shutil.rmtree(folder)


@pytest.fixture
def server(gone, keep):
    return keep(symbol_server(gone.files))


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def by_name(answer):
    return {Path(file["path"]).name: file for file in answer["files"]}


def fetch(core, home, *urls, status=0, more=()):
    """What happened to each file, by its name in lower case."""
    options = [word for url in urls for word in ("--symbol-server", url)]
    answer = clrpeek_json("files", core, *options, *more, status=status, env=home.env)
    return {each["key"].split("/")[0]: each for each in answer["downloads"]}


def line_of_main(stack):
    frames = [frame for thread in stack["threads"] for frame in thread["frames"]]
    return frame_of({"frames": frames}, "Idle.Program.Main").get("line")


# ---- Symbol servers ----

def assert_fetching_restores(gone, kind, server, home):
    core = gone.cores[kind]
    clrpeek("files", core, status=3, env=home.env)
    assert fetch(core, home, server.url)["idle.pdb"]["outcome"] == "fetched"
    after = answers(core, heap=has_heap(kind), env=home.env)
    assert after == gone.before[kind] and line_of_main(after[0])


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "gcore"])
def test_each_kind_of_core_answers_as_with_its_files(kind, gone, server, home):
    assert_fetching_restores(gone, kind, server, home)


def test_so_does_a_core_from_the_kernel(tmp_path, home, keep):
    gone = keep(departed(tmp_path / "gone", SAMPLE, ["kernel"]))
    assert_fetching_restores(gone, "kernel", keep(symbol_server(gone.files)), home)


def test_gcore_keeps_no_stamps_so_the_framework_comes_from_its_pack(gone, server, home):
    core, pack = gone.cores["gcore"], RUNTIME_PACK
    env = home.env | {"CLRPEEK_SEARCH_PATH": str(home.folder), "NUGET_PACKAGES": str(home.folder)}
    advice = f'`dotnet package download {pack}@{SAMPLE} -o "$NUGET_PACKAGES"`'
    assert advice in clrpeek("files", core, "--symbol-server", server.url, status=3, env=env).stderr
    assert advice in clrpeek("stack", core, status=3, env=env).stderr

    lay_out_packages(home.folder, gone)
    gone.there.mkdir()
    try:
        shutil.copytree(gone.app, gone.there / "app")
        assert answers(core, env=env) == gone.before["gcore"]
    finally:
        shutil.rmtree(gone.there)


@pytest.mark.parametrize("runtime", [each for each in NEWEST if each != SAMPLE], ids=str)
def test_so_do_the_other_runtimes(runtime, tmp_path, home, keep):
    gone = keep(departed(tmp_path / "gone", runtime, ["withheap"]))
    assert_fetching_restores(gone, "withheap", keep(symbol_server(gone.files)), home)


def test_requests_and_cache_are_those_of_dotnet_symbols_library(gone, server, home, latest_stacks):
    fetch(gone.core, home, server.url)
    ours = {(path, headers.get("SymbolChecksum")) for path, headers in server.requests}
    assert len(ours) == len(server.requests)
    server.requests.clear()

    listed = clrpeek_json("files", gone.core, env=home.env)["files"]
    files = [gone.kept / Path(file["path"]).relative_to(gone.there)
             for file in listed if "found_at" in file]
    library = dotnet.dotnet_dump().with_name("Microsoft.SymbolStore.dll")
    theirs = home.folder / "theirs"
    run(*oracle_command("fetch", latest_stacks, library, server.url, theirs, *files), env=home.env)
    # That library also wants Windows PDBs for precompiled code.
    assert ours == {(path, headers.get("SymbolChecksum")) for path, headers in server.requests
                    if ".ni.pdb" not in path}
    assert any(checksum for _, checksum in ours)
    is_same = tree(home.cache) == tree(theirs)
    assert is_same and len(files) > 10


def test_what_is_here_is_not_fetched(gone, server, home):
    fetched = {name for name, each in fetch(gone.core, home, server.url).items() if "path" in each}
    assert "libcoreclr.so" in fetched and "libc.so.6" not in fetched
    assert not fetched & set(fetch(gone.core, home, server.url))


def test_nothing_connects_unasked_and_every_command_says_what_to_run(gone, server, home, tmp_path):
    core = "it's a core"
    (tmp_path / core).symlink_to(gone.core)
    env = home.env | dict.fromkeys(
        ["CLRPEEK_SYMBOL_SERVERS", "_NT_SYMBOL_PATH", "DEBUGINFOD_URLS"], server.url)
    commands = [["stack"], ["threads"], ["async"], ["requests"], ["report"], ["heap"], ["roots"],
                ["verify"], ["why", "System.String"], ["show", "System.String"], ["diff", core],
                ["query", "SELECT 1"]]
    for name, *more in commands:
        message = clrpeek(name, core, *more, status=1, env=env, cwd=tmp_path).stderr
        assert re.search(r"libcoreclr\.so \(build id \w+\) is missing", message), name
        advice = shlex.split(re.search(r"fetch it with `clrpeek (.*?)`", message)[1])
        assert advice[:-1] == ["files", core, "--symbol-server"], name
    trace = tmp_path / "trace"
    tracer = ["strace", "-f", "-o", trace, "-e", "trace=network,openat", CLRPEEK]
    # The leak checker cannot run under a tracer.
    message = clrpeek("files", core, status=3, program=tracer, cwd=tmp_path,
                      env=env | {"ASAN_OPTIONS": "detect_leaks=0"}).stderr
    assert shlex.split(re.search(r"ask it with `clrpeek (.*?)`", message)[1]) == advice
    assert not re.search(r"socket\(|connect\(|libcurl", trace.read_text())
    assert server.requests == [] and tree(home.folder) == {}

    clrpeek(*advice[:-1], server.url, env=env, cwd=tmp_path)
    clrpeek("stack", core, env=env, cwd=tmp_path)


def test_the_command_does_not_ask_for_what_was_given(gone, server, home):
    (home.folder / "app").symlink_to(gone.app)
    (home.folder / "core").symlink_to(gone.core)
    how = {"env": home.env, "cwd": home.folder}
    message = clrpeek("stack", "core", "--symbols", "app", status=1, **how).stderr
    advice = shlex.split(re.search(r"fetch it with `clrpeek (.*?)`", message)[1])
    clrpeek(*advice[:-1], server.url, **how)
    assert server.requests and not any("idle" in path for path, _ in server.requests)


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_a_name_in_a_command_is_one_word(shell, gone, home):
    core = "a\\'; echo $HOME \"*\" #\\"
    (home.folder / core).symlink_to(gone.core)
    how = {"env": home.env, "cwd": home.folder}
    message = clrpeek("stack", core, status=1, **how).stderr
    word = re.search(r"`clrpeek files (.*) --symbol-server", message)[1]
    assert subprocess.check_output([shell, "-c", f"printf %s. {word}"], text=True,
                                   **how) == f"{core}."


def test_a_missing_pdb_comes_with_the_command_too(gone, server, home):
    pdb = server.files.pop("idle.pdb")
    assert fetch(gone.core, home, server.url)["idle.pdb"]["outcome"] == "absent"
    message = clrpeek("stack", gone.core, env=home.env).stderr
    assert f"fetch it with `clrpeek files {gone.core} --symbol-server URL`" in message
    server.files["idle.pdb"] = pdb
    text = clrpeek("files", gone.core, "--fetch",
                   env=home.env | {"CLRPEEK_SYMBOL_SERVERS": f" {server.url}\r\n"}).stdout
    assert "\nfetched      idle.pdb/" in text and "\nFetched 1 file; " in text
    assert clrpeek("stack", gone.core, env=home.env).stderr == ""


def flip_last_bytes(content):
    return content[:-16] + bytes(byte ^ 1 for byte in content[-16:])


def send_for_ever(request):
    request.answer(200, Content_Length=None)
    while True:
        request.wfile.write(bytes(1 << 20))


def send(path):
    return lambda request: request.answer(200, path().read_bytes())


def other_patch(name):
    return OLDEST[-1].framework / name


# For one file each: how the server fails, and what is said of it.
FAULTS = {
    "system.console.dll": (send(lambda: other_patch("System.Console.dll")), "is another build"),
    "libclrjit.so": (send(lambda: other_patch("libclrjit.so")), "is another build"),
    "libsystem.native.so": (lambda r: r.answer(200, r.content()[:-1]), "is not a whole"),
    "system.collections.dll": (lambda r: r.answer(200, r.content()[:-30000]), "is not a whole"),
    "system.threading.dll": (lambda r: r.answer(200, b"<html>Sign in</html>"), "is not a whole"),
    "system.runtime.dll": (lambda r: r.answer(200), "is empty"),
    "libhostfxr.so": (lambda r: r.answer(200, r.content()[:999], Content_Length=len(r.content())),
                      " bytes "),
    "libhostpolicy.so": (lambda r: r.answer(200, Content_Length=1 << 40), "limit of 512 MiB"),
    "dotnet": (send_for_ever, "limit of 512 MiB"),
    "system.threading.thread.dll": (lambda r: r.answer(500), "HTTP status 500"),
    "microsoft.win32.primitives.dll": (lambda r: r.answer(206, r.content()), "HTTP status 206"),
    "system.runtime.interopservices.dll": (lambda r: r.answer(302, Location=r.path), "redirects"),
    "system.private.corelib.dll":
        (lambda r: r.answer(302, Location=r.server.files[r.name].as_uri()), '"file"'),
    "idle.pdb": (lambda r: r.answer(200, flip_last_bytes(r.content())), "lacks the checksum"),
}


def test_no_bad_file_enters_the_cache_and_the_next_server_is_asked(gone, server, home, keep):
    server.faults = {name: fault for name, (fault, _) in FAULTS.items()}
    downloads = fetch(gone.core, home, server.url, status=3)
    for name, (_, problem) in FAULTS.items():
        assert downloads[name]["outcome"] == "failed" and problem in downloads[name]["problem"]
    cached = {path.name for path in home.cache.iterdir()}
    assert cached >= {"libcoreclr.so", "idle.dll"} and not cached & set(FAULTS)

    del server.faults["dotnet"]  # once is enough
    fetch(gone.core, home, server.url, keep(symbol_server(gone.files)).url)
    assert answers(gone.core, env=home.env) == gone.before["withheap"]


@pytest.mark.parametrize("fault, problem", [
    (send(lambda: program("stacks").with_suffix(".pdb")), "is another build's"),
    (lambda r: r.answer(200, r.content()[:-100]), "is not a whole")], ids=["wrong", "cut"])
def test_a_bad_pdb_gives_no_lines(fault, problem, gone, server, home):
    server.faults["idle.pdb"] = fault
    assert problem in fetch(gone.core, home, server.url, status=3)["idle.pdb"]["problem"]
    assert not line_of_main(clrpeek_json("stack", gone.core, env=home.env))


def test_a_cut_file_in_the_cache_is_not_used_and_is_replaced(gone, server, home):
    cached = Path(fetch(gone.core, home, server.url)["libcoreclr.so"]["path"])
    os.truncate(cached, cached.stat().st_size // 2)
    assert "is missing" in clrpeek("stack", gone.core, status=1, env=home.env).stderr
    fetch(gone.core, home, server.url)
    assert answers(gone.core, env=home.env) == gone.before["withheap"]


def test_a_server_that_stalls_or_is_down_is_given_up(gone, server, home):
    server.faults["*"] = lambda request: server.closing.wait()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        down = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        result = clrpeek("files", gone.core, "--symbol-server", server.url, "--symbol-server", down,
                         "--timeout", 1, status=3, env=home.env)
    assert f"gave up on {server.origin}: " in result.stderr
    assert f"gave up on {down}: " in result.stderr
    assert len(server.requests) <= 1 and "was not asked" in result.stdout


def test_ctrl_c_ends_a_download(gone, server, home):
    def begin(request):
        request.answer(200, request.content()[:999], Content_Length=len(request.content()))
        server.closing.wait()

    server.faults["*"] = begin
    command = [CLRPEEK, "files", gone.core, "--symbol-server", server.url, "--timeout", "900"]
    with subprocess.Popen(command, env=home.env) as process:
        try:
            wait_until(lambda: server.requests, "a file is asked for")
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT) == -signal.SIGINT
        finally:
            process.kill()
    assert tree(home.folder) == {}


def test_passwords_reach_only_their_server(gone, server, home, keep):
    front = keep(symbol_server())
    front.faults["*"] = lambda r: r.answer(302, Location=server.origin + r.path.partition("?")[0])
    url = front.url.replace("//", "//ann:secret1@") + "secret2?token=secret3"
    server.faults["idle.pdb"] = lambda request: request.answer(500)
    for form in ([], ["--json"]):
        result = clrpeek("files", gone.core, "--symbol-server", url, *form, status=3, env=home.env)
        assert f"{front.origin}: " in result.stdout
        assert "secret" not in result.stdout + result.stderr
    assert {headers["Authorization"] for _, headers in front.requests} == {
        "Basic " + base64.b64encode(b"ann:secret1").decode()}
    assert all(re.fullmatch(r"/symbols/secret2/[^/]+/[^/]+/[^/]+\?token=secret3", path)
               for path, _ in front.requests)
    assert server.requests and not any({"Authorization", "Referer"} & set(headers)
                                       for _, headers in server.requests)
    assert by_name(clrpeek_json("files", gone.core, env=home.env))["libcoreclr.so"]["found_at"]

    front.requests.clear()
    front.faults["*"] = lambda request: request.answer(401)
    result = clrpeek("files", gone.core, "--symbol-server", url, status=3, env=home.env)
    assert "name and password" in result.stderr and "secret" not in result.stderr
    assert len(front.requests) == 1


@pytest.mark.parametrize("start", ["http://ann:secret/1@", "htp://ann:secret@"])
def test_the_password_of_a_misspelt_proxy_is_not_shown(start, gone, server, home):
    proxy = server.origin.replace("http://", start)
    result = clrpeek("files", gone.core, "--symbol-server", server.url, status=3,
                     env=home.env | {"http_proxy": proxy})
    assert "http_proxy" in result.stderr and "secret" not in result.stdout + result.stderr


def test_https_needs_a_trusted_certificate_and_never_leads_to_http(gone, server, home, keep):
    certificate, key = home.folder / "certificate", home.folder / "key"
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=test", "-addext",
        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    secure = keep(symbol_server(gone.files, tls))
    secure.faults["idle.pdb"] = lambda r: r.answer(302, Location=server.origin + r.path)
    assert "certificate" in fetch(gone.core, home, secure.url, status=3)["libcoreclr.so"]["problem"]
    assert secure.requests == []

    home.env["SSL_CERT_FILE"] = str(certificate)
    downloads = fetch(gone.core, home, secure.url, status=3)
    assert downloads["idle.dll"]["outcome"] == "fetched"
    assert '"http"' in downloads["idle.pdb"]["problem"] and server.requests == []


def test_wrong_usage(gone, server, home):
    for url in (gone.kept.as_uri(), "secret", ""):
        message = clrpeek("files", gone.core, "--symbol-server", url, status=2, env=home.env).stderr
        assert "starts with https://" in message and "secret" not in message
    assert "CLRPEEK_SYMBOL_SERVERS" in clrpeek("files", gone.core, "--fetch", status=2,
                                               env=home.env).stderr
    clrpeek("files", os.getpid(), "--symbol-server", server.url, status=2, env=home.env)
    assert server.requests == []
    (home.folder / ".dotnet").touch()
    assert "symbolcache" in clrpeek("files", gone.core, "--symbol-server", server.url, status=1,
                                    env=home.env).stderr


def test_a_name_stays_a_name(tmp_path, home, keep):
    name = "A b%2e%2f?#*[ü]$'.dll"
    gone = keep(departed(tmp_path / "gone", SAMPLE, ["withheap"], name=name))
    server = keep(symbol_server(gone.files))
    assert_fetching_restores(gone, "withheap", server, home)
    assert all(path.count("/") == 4 and "?" not in path for path, _ in server.requests)
    assert [path.name for path in (home.cache / name.lower()).glob("*/*")] == [name.lower()]


def serve_single_file(there):
    there.mkdir()
    publish.bundle(SAMPLE, publish.self_contained(SAMPLE), there / "deployed", False)
    return serve([there / "deployed"])


def test_a_bad_single_file_program_gives_way_to_the_right_one(tmp_path, home, keep):
    """It is needed to find the assemblies which then show that it is cut."""
    target = keep(serve_single_file(tmp_path / "there"))
    target.runtime = SAMPLE
    core = keep(core_of(target, "full"))
    before = answers(core)
    kept = (tmp_path / "there").rename(home.folder / "kept")
    whole = (kept / "deployed").read_bytes()
    half = whole[:len(whole) // 2]
    good, bad = keep(symbol_server(kept.iterdir())), keep(symbol_server())
    bad.faults["deployed"] = lambda request: request.answer(200, half)

    assert fetch(core, home, bad.url, status=3)["deployed"]["outcome"] == "failed"
    assert not tree(home.cache)
    cached = Path(fetch(core, home, bad.url, good.url)["deployed"]["path"])
    assert cached.stat().st_size == len(whole)

    cached.write_bytes(half)
    assert answers(core, "--symbols", kept, env=home.env) == before
    fetch(core, home, good.url)
    assert answers(core, env=home.env) == before


def test_a_single_file_program_is_known_by_more_than_its_build_id(tmp_path, home, keep):
    """All those of one runtime share it, and the kernel keeps no header of what they hold."""
    there = tmp_path / "there"
    target = keep(serve_single_file(there))
    target.runtime = SAMPLE
    with_headers, without = keep(core_of(target, "full")), kernel_core(target)
    before = answers(with_headers)
    assert "Store.Shelf.Visit" in clrpeek("stack", without, status=(0, 3)).stdout
    server = keep(symbol_server(there.rename(home.folder / "kept").iterdir()))

    assert fetch(with_headers, home, server.url)["deployed"]["outcome"] == "fetched"
    assert answers(with_headers, env=home.env) == before
    result = clrpeek("stack", without, status=3, env=home.env)
    assert "Store.Shelf.Visit" not in result.stdout and "is missing" in result.stderr
    assert "fetch it" not in result.stderr


# ---- Runtimes and packages on this machine ----

def lay_out_packages(folder, gone):
    """A NuGet cache with two patches of the runtime pack, and the program as a package."""
    for runtime in (OLDEST[-1], SAMPLE):
        name = RUNTIME_PACK
        (folder / name.lower()).mkdir(parents=True, exist_ok=True)
        (folder / name.lower() / runtime.version).symlink_to(dotnet.package(name, runtime.version))
    for version in ("1.0.0", "3.0.0"):
        other = folder / "idle.core" / version / "lib/net8.0"
        other.mkdir(parents=True)
        for suffix in (".dll", ".pdb"):
            shutil.copy(program("stacks").with_suffix(suffix), other / f"idle{suffix}")
    shutil.copytree(gone.app, folder / "idle.core/2.0.0/lib/net8.0")


def with_usual_places(home, **variables):
    unset = ("CLRPEEK_SEARCH_PATH", "DOTNET_ROOT", "NUGET_PACKAGES")
    return {name: str(value) for name, value in home.env.items() if name not in unset} | {
        name: str(value) for name, value in variables.items()}


@pytest.mark.parametrize("place", ["DOTNET_ROOT", "PATH", "NUGET_PACKAGES", "HOME"])
def test_files_are_found_with_no_option(place, gone, home):
    packages = home.folder / ("p[ac]k*ages" if place == "NUGET_PACKAGES" else ".nuget/packages")
    lay_out_packages(packages, gone)
    value = {"NUGET_PACKAGES": packages, "HOME": home.folder}.get(place, gone.kept)
    env = with_usual_places(home, **{place: value})
    files = by_name(clrpeek_json("files", gone.core, status=(0, 3), env=env))
    assert files["idle.dll"]["found_at"] == f"{packages}/idle.core/2.0.0/lib/net8.0/idle.dll"
    # This machine may have the same runtime in a place that comes before the NuGet cache.
    if value == gone.kept:
        assert files["libcoreclr.so"]["found_at"].startswith(f"{gone.kept}/")
    stack, heap = answers(gone.core, env=env)
    assert heap == gone.before["withheap"][1] and line_of_main(stack)


def test_runtime_packs_serve_and_other_builds_do_not(gone, home):
    lay_out_packages(home.folder, gone)
    shutil.copy(gone.kept / "dotnet", home.folder)
    env = home.env | {"CLRPEEK_SEARCH_PATH": f"{OLDEST[-1].root}:{home.folder}"}
    assert answers(gone.core, env=env) == gone.before["withheap"]
    (home.folder / RUNTIME_PACK.lower() / SAMPLE.version).unlink()
    shutil.rmtree(home.folder / "idle.core/2.0.0")
    files = by_name(clrpeek_json("files", gone.core, status=3, env=env))
    assert [name for name, file in files.items() if "found_at" in file] == ["dotnet"]


def test_only_packages_with_a_like_name_are_entered_and_none_if_nothing_is_missing(
        gone, home, tmp_path):
    lay_out_packages(home.folder, gone)
    (home.folder / "unrelated/1.0.0/lib/net8.0").mkdir(parents=True)
    env = home.env | {"CLRPEEK_SEARCH_PATH": str(home.folder), "ASAN_OPTIONS": "detect_leaks=0"}

    def touched(*options):
        trace = tmp_path / "trace"
        clrpeek("stack", gone.core, *options, status=(0, 3), env=env,
                program=["strace", "-f", "-o", trace, "-e", "trace=file", CLRPEEK])
        return set(re.findall(rf'"{re.escape(str(home.folder))}/?([^/"]*)', trace.read_text()))

    entered = touched()
    assert "idle.core" in entered and "unrelated" not in entered

    root = tmp_path / "root"
    for file in clrpeek_json("files", gone.core, status=(0, 3), env=env)["files"]:
        path = Path(file["path"])
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        is_gone = path.is_relative_to(gone.there)
        shutil.copy(gone.kept / path.relative_to(gone.there) if is_gone else path, copy)
    shutil.copy(gone.app / "idle.pdb", root / gone.there.relative_to("/") / "app")
    # The framework's PDBs are always missing, and are looked for in the symbol cache alone.
    assert touched("--sysroot", root) == {".dotnet"}
    shutil.rmtree(root)


def test_an_assembly_known_only_by_sizes_comes_only_with_its_runtime(tmp_path, home, keep):
    gone = keep(departed(tmp_path / "gone", SAMPLE, ["kernel"], mode=0o644))
    core, server = gone.cores["kernel"], keep(symbol_server(gone.files))
    lay_out_packages(home.folder, gone)

    def files_in(place):
        env = home.env | {"CLRPEEK_SEARCH_PATH": str(place)}
        return by_name(clrpeek_json("files", core, status=3, env=env))

    files = files_in(home.folder)
    corelib = files["System.Private.CoreLib.dll"]
    assert corelib["state"] == "unconfirmed" and f"/{SAMPLE.version}/" in corelib["found_at"]
    assert files["idle.dll"]["state"] == "missing" and "key" not in files["idle.dll"]
    assert f"`cp --parents {gone.there}/app/idle.dll DIR`" in files["idle.dll"]["problem"]

    # The very same assemblies, but beside another build of the runtime, vouch for nothing.
    assert "system.private.corelib.dll" not in fetch(core, home, server.url, status=3)
    shutil.copy(other_patch("libcoreclr.so"), gone.kept / FRAMEWORK / SAMPLE.version)
    files = files_in(gone.kept)
    assert files["libcoreclr.so"]["state"] == "same"
    assert files["System.Private.CoreLib.dll"]["state"] == "missing"


# ---- Mono ----

@pytest.mark.parametrize("runtime", [mono.DEBIAN, mono.WITH_SYMBOLS], ids=str)
def test_mono_keeps_the_stamps_that_gcore_does_not(runtime, tmp_path, home, keep):
    app = shutil.copytree(mono_program("idle", "pdb").parent, tmp_path / "app")
    target = keep(start_mono(app / "idle.exe", runtime))
    live = by_name(clrpeek_json("files", target))
    core = keep(core_of(target, "gcore"))
    before = answers(core)
    kept = app.rename(tmp_path / "kept")

    downloads = fetch(core, home, keep(symbol_server(kept.iterdir())).url)
    assert downloads["idle.exe"]["key"] == live["idle.exe"]["key"]
    assert {downloads[name]["outcome"] for name in ("idle.exe", "idle.pdb")} == {"fetched"}
    assert answers(core, env=home.env) == before


def test_an_installed_mono_is_found(home, keep):
    target = keep(start_mono("idle", mono.DEBIAN))
    live = by_name(clrpeek_json("files", target))
    # An empty root hides it from all but the search.
    files = by_name(clrpeek_json("files", kernel_core(target), "--sysroot", home.folder, status=3,
                                 env=with_usual_places(home, PATH=mono.DEBIAN.prefix / "bin")))
    for name in ("mono-sgen", "mscorlib.dll"):
        assert (files[name]["state"], files[name]["key"]) == ("same", live[name]["key"])
        assert os.path.samefile(files[name]["found_at"], live[name]["path"])
