"""The cells of Mono on arm64, against the DWARF of Debian's build."""

import cache
import sysroot
from cpus import ARM64
from harness import driver


def fetch_debug_files(out):
    sysroot.apt(ARM64, "apt-get", "download", "mono-runtime-dbg", cwd=out)
    package = next(out.glob("*.deb"))
    cache.run("dpkg-deb", "--extract", package, out)
    package.unlink()


def test_every_cell_agrees_with_monos_dwarf():
    files = cache.entry(f"{ARM64}/mono-runtime-dbg", fetch_debug_files)
    said = driver("mono_layout_changes", files / "usr/lib/debug/usr/bin/mono-sgen", "6.8").stdout
    assert [line for line in said.splitlines() if not line.startswith("/* Check")] == []
    assert "Lmf.Pc" not in said and "Governor.HardLimit" in said
