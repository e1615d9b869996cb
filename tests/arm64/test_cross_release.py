"""What `make static` and `make deb` make with CROSS=arm64, and what an arm64 host needs."""

import gzip
import os
import re
import subprocess
import sys

import pytest

import guest
import sysroot
from cache import CHECKOUT
from cpus import ARM64
from harness import BUILD, LATEST, clrpeek_json
from harness.commands import run
from harness.faults import specimen_core


def make(goal, folder):
    settings = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    run("make", "-C", CHECKOUT, goal, "CROSS=arm64", f"BUILD={guest.BUILD}", f"DIST={folder}",
        env=settings | {"DPKG_DEB_COMPRESSOR_LEVEL": "0"})


@pytest.fixture(scope="module")
def core():
    with specimen_core(LATEST) as made:
        yield made


def assert_reads(core, *program):
    assert clrpeek_json("stack", core, program=program) == clrpeek_json("stack", core)


def test_static(core, tmp_path):
    make("static", tmp_path)
    # Without a sysroot, it could load no library.
    static = [f"qemu-{ARM64.machine}", tmp_path / "clrpeek"]
    assert_reads(core, *static)
    version = run("dpkg-query", f"--admindir={sysroot.of(ARM64)}/var/lib/dpkg", "-Wf",
                  "${source:Version}", "libc6-dev").stdout
    assert f"==== libc6-dev, from glibc {version} ====" in run(*static, "--licenses").stdout


def test_packages(core, tmp_path):
    make("deb", tmp_path)
    packages = {path.name.partition("_")[0]: path for path in tmp_path.glob("*_arm64.deb")}
    assert len(packages) == 6
    for package in packages.values():
        assert run("dpkg-deb", "--field", package, "Architecture").stdout == "arm64\n"
        run("dpkg-deb", "--extract", package, tmp_path / "root")
    needs = run("dpkg-deb", "--field", packages["clrpeek"], "Depends").stdout
    assert {"libc6", "libdw1", "libcapstone4"} <= set(re.findall(r"(?:^|, )([\w.+-]+)", needs))

    usr = tmp_path / "root/usr"
    assert_reads(core, *sysroot.emulator_on_host_files(ARM64), usr / "bin/clrpeek")
    assert (usr / "lib" / ARM64.triplet / "libclrpeek.so.0").exists()
    manual = gzip.decompress((usr / "share/man/man1/clrpeek.1.gz").read_bytes())
    assert manual == (BUILD / "packaging/clrpeek.1").read_bytes()
    for path in ("bash-completion/completions/clrpeek", "zsh/vendor-completions/_clrpeek",
                 "fish/vendor_completions.d/clrpeek.fish"):
        ours = usr / "share" / path
        assert ours.read_bytes() == (BUILD / "packaging" / ours.name).read_bytes()


def test_debian_has_the_packages_for_an_arm64_host():
    for group in ("build", "demo", "demo-mono", "static", "deb"):
        wanted = run(sysroot.PACKAGES, "packages_of", group).stdout.split()
        plan = sysroot.apt(ARM64, "apt-get", "--simulate", "--no-install-recommends", "install",
                           *wanted)
        assert set(wanted) <= set(re.findall(r"^Inst (\S+)", plan, re.M))


def test_demo():
    said = subprocess.check_output(
        [sys.executable, guest.__file__, "python3", "-S", "examples/demo.py",
         guest.BUILD / "clrpeek"],
        cwd=CHECKOUT, env=os.environ | {"PYTHONPATH": "tools"}, text=True)
    assert "Deadlocked: 2 threads wait for each other" in said
