"""cross.py CPU BUILD [MESON OPTION...]: sets up a folder that builds for another CPU."""

import shutil
import subprocess
import sys
from pathlib import Path

import cache
import cpus
import sysroot

CROSS_FILE = "cross.ini"


def _description(cpu: cpus.Cpu) -> str:
    root = sysroot.of(cpu)
    # Meson looks for ccache only in a native build.
    launcher = ["ccache"] if shutil.which("ccache") else []
    folders = [f"usr/lib/{cpu.triplet}", "usr/lib", "usr/share"]
    return f"""[binaries]
c = {[*launcher, cpu.tool("gcc"), f"--sysroot={root}"]}
ar = '{cpu.tool("ar")}'
strip = '{cpu.tool("strip")}'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{root}'
pkg_config_libdir = {[f"{root}/{folder}/pkgconfig" for folder in folders]}
emulator = {sysroot.emulator(cpu)}

[host_machine]
system = 'linux'
cpu_family = '{cpu.machine}'
cpu = '{cpu.machine}'
endian = 'little'
"""


def main(cpu: str, folder: str, *options: str) -> int:
    """Meson reads a cross file only once, so it starts again if the sysroot is another."""
    description = _description(cpus.BY_NAME[cpu])
    file = Path(folder, CROSS_FILE).resolve()
    if Path(folder, "build.ninja").exists():
        if not file.exists():
            sys.exit(f"{folder} builds for this machine: name another folder as BUILD")
        if file.read_text() == description:
            return 0
        shutil.rmtree(folder)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(description)
    return subprocess.call(["meson", "setup", "--cross-file", file, *options, folder,
                            cache.CHECKOUT])


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except cache.SetupError as error:
        sys.exit(str(error))
