#!/usr/bin/python3
"""Runs a command on Debian's arm64 kernel, under QEMU, and exits with its status.

The guest has no network device. It sees the checkout, the build and the cache at their own paths,
and its /tmp is its own. What it lacks in the cache is fetched or compiled for it on the host.
"""

import argparse
import contextlib
import ctypes
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import cache
import sysroot
from cpus import ARM64
from targets import PR_SET_PDEATHSIG

KERNELS = {"4k": "linux-image-6.12-arm64", "16k": "linux-image-6.12-arm64-16k"}
# In the order of loading.
MODULES = ["virtio_mmio", "netfs", "9pnet", "9pnet_virtio", "9p"]
INIT = cache.CHECKOUT / "tools/guest_init.sh"
BUILD = cache.CHECKOUT / f"build-{ARM64}"
MEMORY = "4G"
# QEMU's own algorithm for signatures is several times as fast as the standard one.
WITH_PAUTH = "max,pauth-impdef=on,sve=off,sme=off"
WITHOUT_PAUTH = "neoverse-n1"
# The guest's clock counts instructions, at a nanosecond each. So deadlines and measured times are
# those of a slow machine that is otherwise idle, however busy the host is.
CLOCK = "shift=0"
# QEMU translates code anew at each address, so programs start faster at fixed ones.
KERNEL_OPTIONS = "console=ttyAMA0 quiet panic=-1 mitigations=off cryptomgr.notests norandmaps"
PASSED_ON = ("CLRPEEK_", "PYTEST_", "PYTHONPATH")


def _fetch_kernel(pages: str, out: Path) -> None:
    depends = sysroot.apt(ARM64, "apt-cache", "depends", KERNELS[pages])
    with tempfile.TemporaryDirectory(prefix="clrpeek-kernel-") as folder:
        sysroot.apt(ARM64, "apt-get", "download", *re.findall(r"Depends: (\S+)", depends),
                    cwd=Path(folder))
        cache.run("sh", "-c", 'dpkg-deb --fsys-tarfile *.deb | tar -x --wildcards "$@"', "sh",
                  "./boot/vmlinuz-*", *(f"*/{name}.ko*" for name in MODULES), cwd=Path(folder))
        shutil.move(next(Path(folder).glob("boot/vmlinuz-*")), out / "vmlinuz")
        (out / "modules").mkdir()
        for order, name in enumerate(MODULES):
            module = next(Path(folder).rglob(f"{name}.ko*"))
            shutil.move(module, out / f"modules/{order}-{module.name}")


def kernel(pages: str) -> Path:
    return cache.entry(f"{ARM64}/{KERNELS[pages]}", functools.partial(_fetch_kernel, pages))


def _precompile_mono(root: Path, out: Path) -> None:
    """As the script of Debian's package does."""
    options = f"outfile={out}/mscorlib.dll.so,tool-prefix={ARM64.tool('')}"
    cache.run(*sysroot.emulator(ARM64), root / "usr/bin/mono-sgen", f"--aot={options}", "-O=all",
              root / "usr/lib/mono/4.5/mscorlib.dll")
    cache.run("cp", "-alfT", out, root / "usr/lib/mono/aot-cache/arm64")


def root_folder() -> Path:
    root = sysroot.of(ARM64)
    (root / "usr/lib/mono/aot-cache").mkdir(exist_ok=True)
    cache.entry(f"{ARM64}/precompiled-{root.name}", functools.partial(_precompile_mono, root))
    return root


def _pack_initramfs(pages: str, job: str, work: Path) -> Path:
    files = work / "files"
    shutil.copytree(kernel(pages) / "modules", files / "modules")
    (files / "bin").mkdir()
    shutil.copy(sysroot.of(ARM64) / "bin/busybox", files / "bin")
    shutil.copy(INIT, files / "init")
    (files / "job").write_text(job)
    cache.run("sh", "-c", "find . | cpio -o -H newc -R 0:0 -O ../initramfs", cwd=files)
    return work / "initramfs"


def _outermost(folders: list[Path]) -> list[Path]:
    return [each for each in sorted(set(folders))
            if not any(other in each.parents for other in folders)]


def run(options: argparse.Namespace) -> int:
    root = root_folder()
    build = options.build.resolve()
    build.mkdir(exist_ok=True)
    shared = [cache.ROOT, cache.CHECKOUT, build, *options.share]
    folders = _outermost([folder.resolve() for folder in shared])
    environment = {name: value for name, value in os.environ.items() if name.startswith(PASSED_ON)}
    environment.update(PATH=f"{os.defpath}:/busybox:{build}", HOME="/root", LANG="C.UTF-8",
                       CLRPEEK_BUILD=str(build), CLRPEEK_CACHE=str(cache.ROOT))
    steps = [["share", str(tag), str(folder)] for tag, folder in enumerate(folders)]
    steps.append(["run", str(root), "/usr/bin/env", "-i", f"--chdir={Path.cwd()}",
                  *(f"{name}={value}" for name, value in environment.items()), *options.command])
    ours, theirs = socket.socketpair()
    threading.Thread(target=cache.serve_guest, args=[ours], daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="clrpeek-guest-") as name, theirs:
        work = Path(name)
        job = "".join(shlex.join(step) + "\n" for step in steps)
        command: list[str | Path] = [
            "qemu-system-aarch64", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
            "-machine", "virt", "-m", MEMORY, "-smp", str(options.cpus),
            "-cpu", WITH_PAUTH if options.pauth else WITHOUT_PAUTH,
            *([] if options.real_time else ["-icount", CLOCK]),
            "-kernel", kernel(options.pages) / "vmlinuz",
            "-initrd", _pack_initramfs(options.pages, job, work),
            "-append", KERNEL_OPTIONS,
            "-serial", f"file:{work}/console", "-device", "virtio-serial-device"]
        ports = {"output": "stdio", "status": f"file,path={work}/status",
                 "host": f"socket,fd={theirs.fileno()}"}
        for port, backend in ports.items():
            command += ["-chardev", f"{backend},id={port}",
                        "-device", f"virtserialport,chardev={port},name={port}"]
        for tag, folder in enumerate(folders):
            path = str(folder).replace(",", ",,")
            command += ["-fsdev",
                        f"local,id=f{tag},path={path},security_model=none,multidevs=remap",
                        "-device", f"virtio-9p-device,fsdev=f{tag},mount_tag={tag}"]
        libc = ctypes.CDLL(None)
        silence, _ = os.pipe()
        with contextlib.suppress(subprocess.TimeoutExpired):
            # QEMU closes the output when its input ends, so the input is a pipe that stays open.
            subprocess.run(command, stdin=silence, pass_fds=[theirs.fileno()], check=True,
                           timeout=options.timeout,
                           preexec_fn=lambda: libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        if not (status := (work / "status").read_text()):
            raise cache.SetupError("The guest ended or timed out before its command ended:\n"
                                   + (work / "console").read_text(errors="replace"))
        return int(status)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", choices=list(KERNELS), default="4k")
    parser.add_argument("--pauth", action="store_true",
                        help="give it a CPU with pointer authentication, which is slower")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--real-time", action="store_true",
                        help="give it the host's clock, and let its CPUs run in parallel")
    parser.add_argument("--build", type=Path, default=BUILD,
                        help="the cross build, which is last on PATH and is what the tests test")
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="FOLDER",
                        help="one more folder that it may read and write")
    parser.add_argument("--timeout", type=float, metavar="SECONDS")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    # What the guest asks for may be made by a function of any test.
    sys.path += [str(cache.CHECKOUT / "tests" / name) for name in ("e2e", "stress")]
    try:
        sys.exit(run(parse(sys.argv[1:])))
    except (cache.SetupError, subprocess.SubprocessError) as error:
        sys.exit(str(error))
