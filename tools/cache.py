"""The folder that holds downloads and built test programs. Checkouts may share it."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Callable

CHECKOUT = Path(__file__).resolve().parent.parent
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("CLRPEEK_CACHE") or USER_CACHE / "clrpeek").resolve()


class SetupError(Exception):
    """Something could not be fetched or built. The message says what to do."""


def entry(name: str, fill: Callable[[Path], None]) -> Path:
    """Returns the cache folder `name`, first calling `fill` on it unless that once succeeded."""
    folder = ROOT / name
    done = folder.with_name(folder.name + ".done")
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


def run(*command: str | Path) -> str:
    """Runs a set-up step, and shows its output only if it fails."""
    quiet = {"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
             "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
             "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
    result = subprocess.run(command, env=os.environ | quiet, text=True, stdin=subprocess.DEVNULL,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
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
