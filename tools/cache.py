"""The folder that holds downloads and built test programs. Checkouts may share it.

The emulated guest of guest.py has no network and no compilers, so the host fills its entries.
"""

import fcntl
import os
import pickle
import shutil
import socket
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Callable

CHECKOUT = Path(__file__).resolve().parent.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("CLRPEEK_CACHE") or USER_CACHE / "clrpeek").resolve()
HOST_PORT = Path("/dev/host")
IN_GUEST = HOST_PORT.is_char_device()


class SetupError(Exception):
    """Something could not be fetched or built. The message says what to do."""


def _ask_host(name: str, fill: Callable[[Path], None]) -> None:
    request = pickle.dumps((name, fill))
    # Only one process at a time can open the port.
    with open("/dev/shm/host.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with open(HOST_PORT, "r+b", buffering=0) as port:
            port.write(request.hex().encode() + b"\n")
            if failure := bytes.fromhex(port.readline().decode()).decode():
                raise SetupError(f"the host could not prepare {name}:\n{failure}")


def serve_guest(port: socket.socket) -> None:
    for request in port.makefile():
        failure = ""
        try:
            entry(*pickle.loads(bytes.fromhex(request)))
        except Exception:
            failure = traceback.format_exc()
        port.sendall(failure.encode().hex().encode() + b"\n")


def entry(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache folder `name`, first calling `fill` on it unless that once succeeded.

    For the guest, pickle must be able to send `fill`, which must be told the CPU if that matters.
    """
    folder = ROOT / name
    done = folder.with_name(folder.name + ".done")
    if IN_GUEST:
        if not done.exists():
            _ask_host(name, fill)
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.with_name(folder.name + ".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and folder.exists()):
            sys.stderr.write(f"preparing {name}\n")
            done.unlink(missing_ok=True)
            if folder.exists():
                shutil.rmtree(folder)
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a set-up step, and shows its output only if it fails."""
    quiet = {"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
             "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
             "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    result = subprocess.run(command, env=os.environ | quiet, text=True, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=cwd)
    if result.returncode != 0:
        raise SetupError(f"{command[0]} failed:\n{result.stdout}")
    return result.stdout


def conda_environment(name: str, *packages: str) -> Path | None:
    """Installs packages from conda-forge. Returns None if there is no program to do that."""
    installer = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda") or ""
    if not installer:
        return None

    def install(folder: Path) -> None:
        run(installer, "create", "--yes", "--prefix", folder / "env", "--override-channels",
            "--channel", "conda-forge", *packages)

    return entry(f"conda/{name}", install) / "env"
