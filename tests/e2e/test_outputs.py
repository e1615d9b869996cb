"""Whatever writes a file keeps the old one until the new one is whole, and follows no link that
the target may have made."""

import ctypes
import errno
import fcntl
import json
import os
import resource
import signal
import socket
import stat
import struct
import subprocess
from pathlib import Path

import mono
import pytest
from harness import CLRPEEK, LATEST, clrpeek, mono_program, start, wait_until
from harness.commands import run
from harness.cores import needs_mount_namespace
from harness.deployments import OWNER, STRANGER, as_user, install, public_folder, serve
from harness.embedding import environment, mono_command
from harness.steps import events, start_harried, stepped, words_of
from harness.target import TIMEOUT

RECORD = "record PID --json --wall --duration 0.05 -o"
MAP = "perf-map PID -o"
DUMP = "dump PID --no-heap -o"
WRITERS = ["heap PID --html", "heap PID --heapsnapshot", "report PID --wait 0 --html",
           RECORD, MAP, DUMP]
OLD = "precious"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(scope="module")
def target():
    with start_harried("dotnet") as started:
        yield started


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text(OLD)
    return tmp_path / "old"


def write(command, target, path, **options):
    return clrpeek(*words_of(command, target)[1:], path, **options)


def assert_alone_and_intact(old):
    assert list(old.parent.iterdir()) == [old] and old.read_text() == OLD


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def in_namespace(script, *words, **options):
    needs_mount_namespace()
    return run("unshare", "--mount", "sh", "-c", script, "sh", *words, **options)


# A rule of a seccomp filter: a system call, one of its arguments, a jump that tests it against a
# number, and the outcome if the test holds.
LOAD, EQUALS, EXCEEDS, HAS_BITS, RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
KILL, FAIL, ALLOW = 0x8000_0000, 0x5_0000, 0x7fff_0000
SYS_WRITE, SYS_PWRITE, SYS_FSYNC, SYS_OPENAT = 1, 18, 74, 257
KILLED_AT_WRITE = [(call, 0, EXCEEDS, 2, KILL) for call in (SYS_WRITE, SYS_PWRITE)]
KILLED_AT_FSYNC = [(SYS_FSYNC, 0, EXCEEDS, 2, KILL)]
FSYNC_FAILS = [(SYS_FSYNC, 0, EXCEEDS, 2, FAIL | errno.EDQUOT)]
LIKE_NFS = [(SYS_OPENAT, 2, HAS_BITS, os.O_TMPFILE & ~os.O_DIRECTORY, FAIL | errno.EOPNOTSUPP)]


def filtered(rules):
    """Gives a preexec_fn."""
    steps = []
    for call, argument, test, number, outcome in rules:
        steps += [(LOAD, 0, 0, 0), (EQUALS, 0, 3, call), (LOAD, 0, 0, 16 + 8 * argument),
                  (test, 0, 1, number), (RETURN, 0, 0, outcome)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)

    def install_filter():
        no_new_privileges, seccomp, by_filter = 38, 22, 2
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        assert libc.prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert libc.prctl(seccomp, ctypes.c_ulong(by_filter), program) == 0
    return install_filter


# ---- The old file survives ----

@pytest.mark.parametrize("command", WRITERS)
def test_full_disk(command, target, tmp_path):
    script = f"""mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD" && echo {OLD} > old || exit 9
        cat /dev/zero > fill 2> /dev/null; "$@" old; echo $? $(ls -A) $(cat old)"""
    result = in_namespace(script, *words_of(command, target), cwd=tmp_path)
    assert result.stdout == f"1 fill old {OLD}\n"
    assert "No space left" in result.stderr or "0 MB free" in result.stderr


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("rules, status", [
    (KILLED_AT_WRITE, -signal.SIGSYS), (KILLED_AT_FSYNC, -signal.SIGSYS), (FSYNC_FAILS, 1),
    (FSYNC_FAILS + LIKE_NFS, 1)], ids=["killed", "killed late", "quota", "quota on NFS"])
def test_kill_or_late_failure(command, rules, status, target, old):
    write(command, target, old, status=status, preexec_fn=filtered(rules))
    assert_alone_and_intact(old)


def test_ctrl_c_in_mid_write(keep, old):
    def has_written():
        counts = dict(line.split(": ") for line in Path(f"/proc/{process.pid}/io").open())
        return int(counts["wchar"]) > 100_000

    large = keep(start("graphs", LATEST, "list", 1_000_000))
    process = keep(subprocess.Popen([CLRPEEK, "heap", str(large), "--heapsnapshot", old],
                                    stdout=subprocess.DEVNULL))
    wait_until(has_written, "it writes")
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) in (-signal.SIGINT, 0)
    # On a loaded machine it may have been done by then.
    assert old.read_text() == OLD or old.read_text().rstrip().endswith('"]}')
    assert list(old.parent.iterdir()) == [old]
    old.unlink()


def test_without_unnamed_files_the_next_writer_tidies_up(target, old):
    write(MAP, target, old, status=-signal.SIGSYS, preexec_fn=filtered(LIKE_NFS + KILLED_AT_FSYNC))
    (draft,) = old.parent.glob(".clrpeek-*")
    assert old.read_text() == OLD
    with draft.open() as in_use:
        fcntl.flock(in_use, fcntl.LOCK_EX)
        write(MAP, target, old, preexec_fn=filtered(LIKE_NFS))
        assert draft.exists()
    write(MAP, target, old, preexec_fn=filtered(LIKE_NFS))
    assert list(old.parent.iterdir()) == [old] and "Harried.Program" in old.read_text()


@pytest.mark.parametrize("rules", [[], LIKE_NFS], ids=["local", "NFS"])
def test_killed_recording_leaves_nothing(rules, target, old):
    with subprocess.Popen([CLRPEEK, "record", str(target), "-o", old], stderr=subprocess.PIPE,
                          preexec_fn=filtered(rules)) as process:
        assert process.stderr.readline().startswith(b"Recording")
        process.kill()
    assert_alone_and_intact(old)


@pytest.mark.parametrize("rules", [[], LIKE_NFS], ids=["local", "NFS"])
def test_recording_is_written_with_no_descriptor_to_spare(rules, target, old):
    with stepped([*words_of("record PID --wall -o", target), old], old.parent, ("detach", 2),
                 "stall", preexec_fn=filtered(rules)) as process:
        wait_until(lambda: events(old.parent)["acted"], "it has a sample")
        held = [int(link.name) for link in Path(f"/proc/{process.pid}/fd").iterdir()
                if link.is_symlink() and os.path.realpath(link).startswith(str(old.parent))]
        limit = max(held, default=2) + 1
        resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (limit, limit))
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=TIMEOUT)
    assert "cannot write" not in errors and "</svg>" in old.read_text()


def test_standard_output_gets_the_file_and_not_the_answer_too(target):
    result = clrpeek("heap", target, "--heapsnapshot", "/dev/stdout")
    assert json.loads(result.stdout)["nodes"] and result.stderr.startswith(f"Process {target}")


# ---- What is refused before the work ----

@pytest.mark.parametrize("command", WRITERS)
def test_wrong_name_costs_no_pause(command, target, tmp_path):
    for name, status, pauses in ("missing/file", 1, 0), (".", 1, 0), ("file", 0, 1):
        with stepped([*words_of(command, target), name], tmp_path, ("seize", 1), 0) as process:
            assert process.wait(TIMEOUT) == status
        assert events(tmp_path)["acted"] == pauses


def test_core_is_refused_before_the_recording(target, tmp_path):
    write(DUMP, target, tmp_path / "core")
    errors = clrpeek("record", target, "--duration", 0.05, "-o", tmp_path / "core", status=1).stderr
    assert "which is a core" in errors and "Recording" not in errors
    write(DUMP, target, tmp_path / "core")


def test_mounted_file(target, old):
    script = 'touch mounted && mount --bind old mounted && "$@" mounted'
    result = in_namespace(script, *words_of(MAP, target), cwd=old.parent, status=1)
    assert "it is mounted there by itself" in result.stderr and old.read_text() == OLD


# ---- Owners and permissions ----

@pytest.fixture(scope="module")
def public():
    with public_folder() as folder:
        yield folder


@pytest.fixture(scope="module")
def service_command(public):
    return install("mono", public / "service")


@pytest.fixture(scope="module")
def service(service_command):
    with serve([*as_user(OWNER), *service_command]) as started:
        yield started


@pytest.fixture
def place(public):
    """A folder of root's that anyone can enter."""
    folder = public / str(len(list(public.iterdir())))
    folder.mkdir(0o755)
    return folder


def test_new_files_follow_the_umask_unless_they_hold_data(target, tmp_path):
    for command, mode in [("heap PID --html", 0o640), (RECORD, 0o640), (DUMP, 0o600),
                          ("report PID --wait 0 --strings --html", 0o600)]:
        write(command, target, tmp_path / "new", umask=0o027)
        assert mode_of(tmp_path / "new") == mode
        (tmp_path / "new").unlink()


@as_root
def test_replacement_keeps_owner_mode_and_access_list(target, old):
    def access_list(reader):
        entries = [(0x01, 6, -1), (0x02, 4, reader), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
        return struct.pack("I", 2) + b"".join(struct.pack("HHi", *entry) for entry in entries)

    os.chown(old, OWNER, STRANGER)
    old.chmod(0o640)
    os.setxattr(old.parent, "system.posix_acl_default", access_list(STRANGER))
    write(MAP, target, old)
    assert (old.stat().st_uid, old.stat().st_gid, mode_of(old)) == (OWNER, STRANGER, 0o640)
    assert "system.posix_acl_access" not in os.listxattr(old)

    os.setxattr(old, "system.posix_acl_access", access_list(OWNER + 7))
    write(MAP, target, old)
    assert os.getxattr(old, "system.posix_acl_access") == access_list(OWNER + 7)

    write("report PID --wait 0 --strings --html", target, old)
    assert (old.stat().st_uid, mode_of(old)) == (0, 0o600)


@as_root
@pytest.mark.parametrize("folder_mode, file_mode, outcome", [
    (0o755, 0o666, "its folder cannot be written"), (0o1777, 0o666, "it is another user's"),
    (0o777, 0o644, "Permission denied"), (0o777, 0o646, 0o644), (0o777, 0o662, 0o622)])
def test_file_of_another_user(folder_mode, file_mode, outcome, service, public, place):
    (place / "old").write_text(OLD)
    (place / "old").chmod(file_mode)
    place.chmod(folder_mode)
    is_refused = isinstance(outcome, str)
    result = write(MAP, service, place / "old", program=[*as_user(OWNER), public / "clrpeek"],
                   status=int(is_refused))
    if is_refused:
        assert outcome in result.stderr
        assert_alone_and_intact(place / "old")
    else:
        assert mode_of(place / "old") == outcome


# ---- Links, pipes and devices ----

def assert_refused(command, target, path, **options):
    assert "may have put there" in write(command, target, path, status=1, **options).stderr


def plant(path, destination, owner=0):
    path.symlink_to(destination)
    os.lchown(path, owner, owner)
    return path


@pytest.fixture(scope="module")
def container(service_command, public):
    """Root with a container's usual rights, which can write only the folders mounted here."""
    needs_mount_namespace()
    script = """cd "$1" && shift && mkdir private volume hidden "my volume" || exit 9
        mount -t tmpfs none private && mount -t tmpfs none hidden || exit 9
        mount --bind "my volume" volume || exit 9
        mount -o remount,bind,ro "$(stat -c %m .)" && exec "$@" """
    home = public / "container"
    home.mkdir()
    with serve(["unshare", "--mount", "sh", "-c", script, "sh", home, "setpriv",
                "--bounding-set=-all,+dac_override,+chown", *service_command]) as started:
        started.home, started.inside = home, Path(f"/proc/{started}/root{home}")
        yield started


@pytest.mark.parametrize("command", [*WRITERS, "perf-map PID -o /dev/null --perf-data"])
def test_link_in_a_container(command, container, old):
    link = plant(container.inside / "private" / old.parent.name, old)
    assert_refused(command, container, link)
    assert_alone_and_intact(old)


def test_other_roads_out_of_a_container(container, target, old):
    private = container.inside / "private"
    assert_refused(MAP, container, plant(private / "folder", old.parent) / "old")
    assert_refused(MAP, target, private / "folder/old")
    assert_refused(MAP, target, "folder/old", cwd=private)
    assert_refused(MAP, container, plant(container.home / "my volume/link", old))
    assert_refused(MAP, container, plant(container.home / "my volume/folder", old.parent) / "old")
    os.mkfifo(private / "pipe")
    assert_refused(MAP, container, private / "pipe")
    os.mknod(private / "device", stat.S_IFCHR | 0o600, os.stat("/dev/zero").st_rdev)
    assert_refused(MAP, container, private / "device")
    assert_alone_and_intact(old)


def test_links_that_a_container_cannot_change_are_followed(container, old):
    write(MAP, container, plant(old.with_name("link"), old))
    assert old.read_text() != OLD and old.with_name("link").is_symlink()
    # An absolute link means the container's own folder, and not ours of that name.
    plant(container.home / "run", container.home / "hidden")
    write(MAP, container, container.inside / "run/map")
    assert os.listdir(container.inside / "hidden") == ["map"]
    assert os.listdir(container.home / "hidden") == []
    for path in "/dev/null", "/dev/stdout", "/dev/fd/2":
        write(MAP, container, path)


@as_root
@pytest.mark.parametrize("owner, mode", [(OWNER, 0o755), (0, 0o1777), (0, 0o775)])
def test_folder_that_a_service_can_write(owner, mode, service, place, old):
    os.chown(place, owner, OWNER)
    place.chmod(mode)
    os.mkfifo(place / "pipe")
    os.chown(place / "pipe", OWNER, OWNER)
    for path in (plant(place / "link", old, OWNER), plant(place / "up", old.parent, OWNER) / "old",
                 place / "pipe"):
        assert_refused(MAP, service, path)
    os.link(old, place / "hard")
    write(MAP, service, place / "hard")
    assert_alone_and_intact(old)


@as_root
def test_own_links_beside_a_service(service, place, old):
    write(MAP, service, plant(place / "link", old))
    assert "Deployed.Program" in old.read_text() and (place / "link").is_symlink()
    place.chmod(0o1777)
    write(MAP, service, plant(place / "up", old.parent) / "new")
    assert old.with_name("new").exists()


@as_root
def test_strangers_links_beside_a_core_or_a_store(service, place, old):
    write(DUMP, service, place / "core")
    theirs, ours = plant(place / "theirs", old.parent, OWNER), plant(place / "ours", old.parent)
    assert_refused("report PID --wait 0 --html", place / "core", theirs / "old")
    assert "is a link" in clrpeek("store-symbols", theirs, mono_program("idle"), status=1).stderr
    assert_alone_and_intact(old)
    clrpeek("store-symbols", ours, mono_program("idle"))
    assert list(old.parent.glob("*/idle.exe"))


def test_target_with_all_our_rights(target, old):
    (old.parent / "link").symlink_to(old)
    assert_refused(MAP, target, old.parent / "link")
    assert old.read_text() == OLD
    (old.parent / "here").symlink_to(".")
    write(MAP, target, old.parent / "here/old")
    assert "Harried.Program" in old.read_text()
    (old.parent / "loop").symlink_to("loop")
    assert "Too many levels" in write(MAP, target, old.parent / "loop/x", status=1).stderr
    # It may hold a file open that it could never write.
    assert_refused(MAP, target, f"/proc/{target}/fd/2")


def test_pipe_that_nobody_reads(target, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "start its reader first" in write(MAP, target, tmp_path / "pipe", status=1).stderr


@pytest.mark.parametrize("path", ["/dev/fd/{}", "/proc/self/fd/{}"])
def test_descriptors(path, target, old):
    with old.open("a") as log:
        write(MAP, target, path.format(log.fileno()), pass_fds=[log.fileno()])
    assert old.read_text().startswith(OLD) and "Harried.Program" in old.read_text()
    with old.open() as log:
        write(MAP, target, path.format(log.fileno()), pass_fds=[log.fileno()], status=1)


def test_standard_output_and_process_substitution(target):
    words = words_of("heap PID --html", target)
    assert "</html>" in run("bash", "-c", '"$@" >(cat) > /dev/null; wait $!', "bash", *words).stdout
    # Under systemd it is a socket, which cannot be opened again.
    ours, theirs = socket.socketpair()
    with ours, theirs, subprocess.Popen([*words, "/dev/stdout"], stdout=theirs) as process:
        theirs.close()
        assert b"</html>" in ours.makefile("rb").read()
    assert process.returncode == 0


# ---- perf's recordings ----

MMAP2, COMPRESSED, COMPRESSED2, UNKNOWN = 10, 81, 83, 99
COMPRESSED_FEATURE, FOLDER_FEATURE = 1 << 27, 1 << 24


def recording(pid, kind=68, features=0):
    """One mapping of compiled code, and then a large record of `kind`."""
    name = b"/memfd:doublemapper".ljust(24, b"\0")
    records = struct.pack("<IHHi60x", MMAP2, 0, 72 + len(name), pid) + name
    records += struct.pack("<IHH", kind, 0, 40_008) + bytes(40_000)
    return struct.pack("<8s8QQ24x", b"PERFILE2", 104, 0, 0, 0, 104, len(records), 0, 0,
                       features) + records


def relabel(target, path, **options):
    return write("perf-map PID -o /dev/null --perf-data", target, path, **options)


def test_recording_is_changed_in_a_copy(target, old):
    original = recording(target.pid)
    old.write_bytes(original)
    old.chmod(0o600)
    with old.open("rb") as former:
        relabel(target, old, status=-signal.SIGSYS, preexec_fn=filtered(KILLED_AT_FSYNC))
        result = relabel(target, old, status=1, program=["prlimit", "--fsize=20000", CLRPEEK])
        assert "File too large" in result.stderr
        assert list(old.parent.iterdir()) == [old] and old.read_bytes() == original
        assert "Marked 1 mapping" in relabel(target, old).stdout
        assert former.read() == original
    assert old.read_bytes() == original.replace(b"/memfd:", b"//anon\0") and mode_of(old) == 0o600
    assert "No such file" in relabel(target, old.with_name("none"), status=1).stderr
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("kind, features, message", [
    (COMPRESSED, COMPRESSED_FEATURE, "compressed"), (COMPRESSED2, COMPRESSED_FEATURE, "compressed"),
    (COMPRESSED2, 0, "compressed"), (UNKNOWN, COMPRESSED_FEATURE, "compressed"),
    (68, FOLDER_FEATURE, "--threads"), (UNKNOWN, 0, None)])
def test_hidden_records_are_noticed(kind, features, message, target, old):
    old.write_bytes(original := recording(target.pid, kind, features))
    result = relabel(target, old, status=int(bool(message)))
    assert (old.read_bytes() == original) == bool(message) and (message or "") in result.stderr


# ---- The Mono profiler module ----

def profiled(options, program="covered"):
    return [mono_command(mono.DEBIAN), f"--profile=clrpeek:{options}", mono_program(program)]


def test_killed_program_leaves_the_old_coverage(old):
    options = f"lcov={old},cobertura={old.parent}/new"
    with serve(profiled(options, "idle"), environment(mono.DEBIAN)):
        assert_alone_and_intact(old)
    assert_alone_and_intact(old)


def test_coverage_on_a_full_disk(tmp_path):
    script = f"""mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD" && echo {OLD} > old || exit 9
        cat /dev/zero > fill 2> /dev/null; "$@"; echo $(ls -A) $(cat old)"""
    result = in_namespace(script, *profiled("coverage=old"), cwd=tmp_path,
                          env=environment(mono.DEBIAN))
    assert result.stdout == f"fill old {OLD}\n" and "No space left" in result.stderr


def test_coverage_follows_no_link_but_goes_to_standard_output(old):
    (old.parent / "link").symlink_to(old)
    result = run(*profiled(f"lcov={old.parent}/link"), env=environment(mono.DEBIAN), status=2)
    assert "is a link" in result.stderr and old.read_text() == OLD
    result = run(*profiled("lcov=/dev/stdout"), env=environment(mono.DEBIAN))
    assert "end_of_record" in result.stdout


def test_jitdump_replaces_a_link_and_ends_with_a_whole_record(old):
    (old.parent / "disk").mkdir()
    script = """mount -t tmpfs -o size=8k none disk || exit 9
        sh -c 'ln -s ../old disk/jit-$$.dump && exec "$@"' sh "$@" && cp disk/jit-*.dump copy"""
    result = in_namespace(script, *profiled("jitdump=disk"), cwd=old.parent,
                          env=environment(mono.DEBIAN))
    assert result.stderr.count("the jitdump ends here") == 1 and old.read_text() == OLD
    data = (old.parent / "copy").read_bytes()
    (first,) = (at,) = struct.unpack_from("<8xI", data)
    while at + 8 <= len(data):
        at += struct.unpack_from("<4xI", data, at)[0]
    assert first < at == len(data)
