"""Another CPU's Debian packages, unpacked: the cross build's libraries, and the guest's files.

apt works with this machine's sources and a state of its own, so the machine's dpkg never learns of
a second architecture. No package's scripts are run, and so none of that CPU's code is.
"""

import functools
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cache
from cpus import HOST, Cpu

PACKAGES = cache.CHECKOUT / "tools/packages.sh"
MERGED_INTO_USR = ["bin", "sbin", "lib"]


def _apt_options(state: Path, cpu: Cpu) -> list[str]:
    settings = {"APT::Architecture": cpu.debian, "APT::Architectures": cpu.debian,
                "Dir::State": state, "Dir::State::Status": state / "status",
                "Dir::Cache": state, "Acquire::Retries": 5}
    return ["-qq", f"-c{state}/apt.conf",
            *(f"-o{name}={value}" for name, value in settings.items())]


@functools.cache
def _apt_state(cpu: Cpu) -> tempfile.TemporaryDirectory[str]:
    """Debian replaces packages, so each run that downloads some gets new lists."""
    state = tempfile.TemporaryDirectory(prefix="clrpeek-apt-")
    Path(state.name, "lists/partial").mkdir(parents=True)
    Path(state.name, "status").touch()
    # The machine's hooks are for its own lists.
    Path(state.name, "apt.conf").write_text("#clear APT::Update;\n")
    cache.run("apt-get", *_apt_options(Path(state.name), cpu), "update")
    return state


def apt(cpu: Cpu, program: str, *arguments: str, cwd: Path | None = None) -> str:
    options = _apt_options(Path(_apt_state(cpu).name), cpu)
    return cache.run(program, *options, *arguments, cwd=cwd)


def _unpack(package: Path, root: Path) -> str:
    """Also keeps the records that dpkg-query and dpkg-shlibdeps read. Returns its status."""
    name = package.name.partition("_")[0]
    with tempfile.TemporaryDirectory() as control:
        cache.run("dpkg-deb", "--control", package, control)
        for file in Path(control).iterdir():
            (root / f"var/lib/dpkg/info/{name}.{file.name}").write_bytes(file.read_bytes())
        status = Path(control, "control").read_text().replace("Multi-Arch: same\n", "")
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as tar:
        names = subprocess.check_output(["tar", "-xvC", root, "--keep-directory-symlink",
                                         "--no-same-owner"], stdin=tar.stdout, text=True)
    (root / f"var/lib/dpkg/info/{name}.list").write_text(
        "".join(f"{root / each}\n" for each in names.splitlines()[1:]))
    return f"Status: install ok installed\n{status}\n"


def _fill(cpu: Cpu, wanted: list[str], root: Path) -> None:
    (root / "var/lib/dpkg/info").mkdir(parents=True)
    for name in MERGED_INTO_USR:
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with tempfile.TemporaryDirectory(prefix="clrpeek-debs-") as folder:
        apt(cpu, "apt-get", f"-oDir::Cache::Archives={folder}", "install", "--download-only",
            "--no-install-recommends", *wanted)
        (root / "var/lib/dpkg/status").write_text(
            "".join(_unpack(package, root) for package in sorted(Path(folder).glob("*.deb"))))
    # An absolute link would lead to this machine's file.
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
    # Mono looks for its configuration beside its prefix, unless that is /usr.
    (root / "usr/etc").symlink_to("../etc")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    cache.run(sys.executable, "-m", "compileall", "-q", *root.glob("usr/lib/python3*"))


@functools.cache
def of(cpu: Cpu) -> Path:
    """The folder that holds `usr` for a CPU."""
    if cpu == HOST:
        return Path("/usr").resolve().parent
    wanted = cache.run(PACKAGES, "packages_of", "sysroot").split()
    digest = hashlib.sha256(" ".join(wanted).encode()).hexdigest()[:16]
    return cache.entry(f"{cpu}/root-{digest}", functools.partial(_fill, cpu, wanted))


def emulator(cpu: Cpu) -> list[str]:
    """Goes before a command, to run it without a guest. It then has neither ptrace nor perf."""
    return [] if cpu == HOST else [f"qemu-{cpu.machine}", "-L", str(of(cpu))]


def emulator_on_host_files(cpu: Cpu) -> list[str | Path]:
    """The same, but the sysroot gives only libraries, and hides no file that a core names."""
    libraries = of(cpu) / "usr/lib" / cpu.triplet
    return [f"qemu-{cpu.machine}", libraries / cpu.loader, "--library-path", libraries]
