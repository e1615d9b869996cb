"""install.py install|uninstall BUILD DESTDIR PREFIX LIBDIR

Meson fixes the prefix when a build is set up. Nothing that is compiled depends on it, so this puts
what Meson would install under any prefix, and leaves the build's settings alone.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator


@contextlib.contextmanager
def staged(build: Path, prefix: Path, libdir: Path) -> Iterator[dict[Path, Path]]:
    """For each path that is installed, a temporary file or link with its content."""
    options = {option["name"]: option["value"] for option in
               json.loads((build / "meson-info/intro-buildoptions.json").read_text())}
    meson_prefix = Path(options["prefix"])
    moves = [(meson_prefix / options["libdir"], libdir), (meson_prefix, prefix),
             (Path("/"), Path("/"))]
    with tempfile.TemporaryDirectory(prefix="clrpeek-") as stage:
        subprocess.run(["meson", "install", "-C", build, "--no-rebuild", "--quiet",
                        "--destdir", stage], check=True)
        files = {}
        for file in sorted(path for path in Path(stage).rglob("*") if not path.is_dir()):
            path = "/" / file.relative_to(stage)
            old, new = next(move for move in moves if path.is_relative_to(move[0]))
            files[new / path.relative_to(old)] = file
            if file.suffix == ".pc":
                relocate(file, prefix, libdir)
        yield files


def relocate(pkg_config_file: Path, prefix: Path, libdir: Path) -> None:
    within = libdir.is_relative_to(prefix)
    values = {"prefix": prefix,
              "libdir": "${prefix}" / libdir.relative_to(prefix) if within else libdir}
    pkg_config_file.write_text(re.sub(
        "(?m)^(prefix|libdir)=.*",
        lambda line: f"{line[1]}={values[line[1]]}".replace(" ", r"\ "),
        pkg_config_file.read_text()))


def put(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    # Writing over the old file would crash a program that is running from it.
    destination.unlink(missing_ok=True)
    shutil.copy(source, destination, follow_symlinks=False)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    for folder in path.parents:
        if re.search("/(include|doc)/clrpeek(/|$)", str(folder)):
            with contextlib.suppress(OSError):
                folder.rmdir()


def main(action: str, build: str, destdir: str, prefix: str, libdir: str) -> None:
    os.umask(0o022)
    folders = (Path(os.path.abspath(os.path.expanduser(each or "/"))) for each in (prefix, libdir))
    with staged(Path(build), *folders) as files:
        for path, source in files.items():
            destination = Path(os.path.expanduser(destdir) + str(path))
            if action == "install":
                put(source, destination)
            else:
                remove(destination)
    print(f"{action.capitalize()}ed {len(files)} files under {destdir}{prefix}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except PermissionError as error:
        sys.exit(f"Cannot write {error.filename}: use sudo, or another PREFIX")
