"""deb.py BUILD FOLDER [CPU]: makes the Debian packages from a build, and leaves them in FOLDER.

DEBFULLNAME and DEBEMAIL name the maintainer, and SOURCE_DATE_EPOCH dates the files.
"""

import email.utils
import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cpus
import install
import sysroot
from cache import CHECKOUT

ABOUT = ("clrpeek looks inside a running or crashed .NET or Mono program from outside: its stacks, "
         "locks, heap and CPU time. It needs no SDK, diagnostic port or restart.")


@dataclass(frozen=True)
class Package:
    name: str
    section: str
    files: str  # a pattern for its files' paths; the first package that matches takes a file
    summary: str
    contents: str
    ours: tuple[str, ...] = ()  # it needs the same version of these
    others: tuple[str, ...] = ()  # what it needs that no tool can tell
    loads_libraries: bool = False  # capstone, and libcurl on request
    lintian_overrides: str = ""


PACKAGES = [
    Package("libclrpeek-embed0", "libs", r"/libclrpeek-embed\.so\.",
            "library for calling Mono safely from any thread",
            "the library for programs that embed Mono. It binds to the Mono that they load."),
    Package("libclrpeek-embed-dev", "libdevel", r"/libclrpeek-embed\.so$|embed\.(h|pc)$",
            "library for calling Mono safely from any thread - development files",
            "the header of libclrpeek-embed.",
            ("libclrpeek-embed0", "libclrpeek-dev"), ("libmono-2.0-dev",)),
    Package("clrpeek-mono-profiler", "devel", r"/libmono-profiler-clrpeek\.so$",
            "profiler module for Mono that writes coverage and jitdump files",
            "the module that 'mono --profile=clrpeek' loads.",
            lintian_overrides="# Mono loads it by this name, from the loader's path.\n"
                              "sharedobject-in-library-directory-missing-soname\n"),
    Package("libclrpeek0", "libs", r"/libclrpeek\.so\.",
            "library for inspecting .NET and Mono programs",
            "the shared library.", loads_libraries=True),
    Package("libclrpeek-dev", "libdevel", r"^/usr/(include|lib)/",
            "library for inspecting .NET and Mono programs - development files",
            "the headers and the static library.", ("libclrpeek0",), ("libiberty-dev",)),
    Package("clrpeek", "devel", "", "inspector of running and crashed .NET and Mono programs",
            "the command and its manual.", loads_libraries=True),
]


def run(*command: object, cwd: Path | None = None) -> str:
    result = subprocess.run([str(word) for word in command], cwd=cwd, text=True,
                            capture_output=True)
    if result.returncode:
        sys.exit(f"{command[0]} failed:\n{result.stderr}")
    return result.stdout.strip()


def owners(*files: object) -> list[str]:
    lines = run("dpkg-query", "--search", *files).splitlines()
    return sorted({line.partition(":")[0] for line in lines})


def write(path: Path, content: str | bytes) -> None:
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def use_sysroot(cpu: cpus.Cpu) -> list[str]:
    """Has dpkg and pkg-config answer from another CPU's packages. Gives dpkg-shlibdeps' options."""
    root = sysroot.of(cpu)
    libraries = [root / top / cpu.triplet for top in ("lib", "usr/lib")] + [root / "lib"]
    os.environ.update(DPKG_ADMINDIR=f"{root}/var/lib/dpkg", DEB_HOST_ARCH=cpu.debian,
                      PKG_CONFIG_LIBDIR=f"{root}/usr/lib/{cpu.triplet}/pkgconfig")
    return [f"--admindir={root}/var/lib/dpkg", *(f"-l{folder}" for folder in libraries)]


class Packager:
    def __init__(self, build: Path, work: Path, cpu: cpus.Cpu):
        self.work = work
        self.cpu = cpu
        project = json.loads((build / "meson-info/intro-projectinfo.json").read_text())
        self.version = project["version"]
        self.architecture = cpu.debian
        self.libdir = Path("/usr/lib", cpu.triplet)
        self.libraries = sysroot.of(cpu) / self.libdir.relative_to("/")
        self.search = [] if cpu == cpus.HOST else use_sysroot(cpu)
        self.maintainer = (f"{os.environ.get('DEBFULLNAME', 'The clrpeek authors')} "
                           f"<{os.environ.get('DEBEMAIL', 'nobody@clrpeek.invalid')}>")
        self.date = email.utils.formatdate(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
        # dpkg-shlibdeps runs only in a source package.
        write(work / "debian/control", "Source: clrpeek\n")
        with install.staged(build, Path("/usr"), self.libdir) as files:
            for path, source in files.items():
                self.place(path, source)

    def place(self, path: Path, source: Path) -> None:
        if path.name in ("LICENSE", "NOTICES", "LGPL-2.1"):
            return  # Debian has one copyright file in each package, and the LGPL already.
        package = next(each for each in PACKAGES if re.search(each.files, str(path)))
        inside = str(path).replace("zsh/site-functions", "zsh/vendor-completions")
        destination = Path(f"{self.work / package.name}{inside}")
        if path.parent.name == "man1":
            write(Path(f"{destination}.gz"), source.read_bytes())
        else:
            install.put(source, destination)

    def dependencies(self, package: Package, binaries: list[Path]) -> list[str]:
        found = [f"{name} (= {self.version})" for name in package.ours] + list(package.others)
        if binaries:
            needs = run("dpkg-shlibdeps", "-O", *self.search, *binaries, cwd=self.work)
            found += [needs.partition("=")[2]]
        if package.loads_libraries:
            found += owners((self.libraries / "libcapstone.so").resolve())
        for description in (self.work / package.name).rglob("*.pc"):
            if required := run("pkg-config", "--print-requires-private", description).split():
                found += owners(*run("pkg-config", "--path", *required).split())
        return found

    def control(self, package: Package, binaries: list[Path], size: int) -> str:
        paragraphs = (textwrap.fill(text, 79, initial_indent=" ", subsequent_indent=" ")
                      for text in (ABOUT, f"This package holds {package.contents}"))
        fields = {
            "Package": package.name, "Source": "clrpeek", "Version": self.version,
            "Architecture": self.architecture, "Maintainer": self.maintainer,
            "Installed-Size": size // 1024 + 1,
            "Depends": ", ".join(self.dependencies(package, binaries)),
            "Section": package.section, "Priority": "optional",
            "Description": package.summary + "\n" + "\n .\n".join(paragraphs),
        }
        if package.loads_libraries:
            fields["Recommends"] = ", ".join(owners((self.libraries / "libcurl.so").resolve()))
        if package.name in ("clrpeek", "libclrpeek0"):
            fields["Built-Using"] = run("dpkg-query", "-W", "-f",
                                        "${source:Package} (= ${source:Version})", "libiberty-dev")
        return "".join(f"{name}: {value}\n" for name, value in fields.items())

    def write_documents(self, package: Package) -> None:
        shared = self.work / package.name / "usr/share"
        folder = shared / "doc" / package.name
        if package.lintian_overrides:
            write(shared / "lintian/overrides" / package.name, package.lintian_overrides)
        write(folder / "copyright",
              "\n\n".join((CHECKOUT / name).read_text() for name in ("LICENSE", "NOTICES")))
        write(folder / "changelog.gz",
              f"clrpeek ({self.version}) unstable; urgency=medium\n\n  * Release {self.version}."
              f"\n\n -- {self.maintainer}  {self.date.replace('-0000', '+0000')}\n")

    def pack(self, package: Package, folder: Path) -> Path:
        root = self.work / package.name
        self.write_documents(package)
        files = sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
        binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
        for path in files:
            path.chmod(0o755 if path.parent.name == "bin" else 0o644)
            if path in binaries or path.suffix == ".a":
                run(self.cpu.tool("strip"),
                    "--strip-unneeded" if path in binaries else "--strip-debug",
                    "--remove-section=.comment", "--enable-deterministic-archives", path)
            if library := re.match(r"(.*)\.so\.(\d+)", path.name):
                write(root / "DEBIAN/shlibs",
                      f"{library[1]} {library[2]} {package.name} (>= {self.version})\n")
                write(root / "DEBIAN/triggers", "activate-noawait ldconfig\n")
        write(root / "DEBIAN/md5sums", "".join(
            f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(root)}\n"
            for path in files))
        write(root / "DEBIAN/control",
              self.control(package, binaries, sum(path.stat().st_size for path in files)))
        result = folder / f"{package.name}_{self.version}_{self.architecture}.deb"
        run("dpkg-deb", "--root-owner-group", "--build", root, result)
        return result


def main(build: str, folder: str, cpu: str = cpus.HOST.name) -> None:
    os.umask(0o022)
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="clrpeek-") as work, ThreadPoolExecutor() as pool:
        packager = Packager(Path(build), Path(work), cpus.BY_NAME[cpu])
        print(*pool.map(lambda package: packager.pack(package, Path(folder)), PACKAGES), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
