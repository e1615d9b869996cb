"""lint.py BUILD [FILE...]: every static check, or clang-format and clang-tidy on some C files.

BUILD is a Meson folder set up with Clang and the fuzz targets, for its compile_commands.json.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

import layers
import private_names
from cache import CHECKOUT

C_FOLDERS = ("include", "src", "cli", "embed", "tests", "fuzz", "bench", "examples")
MAX_FILE_LINES = 800


def complaints_of(command: list[str]) -> str:
    result = subprocess.run(command, cwd=CHECKOUT, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    return f"{command[0]} failed:\n{result.stdout}" if result.returncode else ""


def missing_tests(checkout: Path) -> Iterator[str]:
    """Of those that the docs cite as test_file.py::test_name, or as `file::name`."""
    defined = {f"{path.name}::{name}" for path in checkout.glob("tests/*/test_*.py")
               for name in re.findall(r"^def (test_\w+)", path.read_text(), re.MULTILINE)}
    for page in sorted([*checkout.glob("*.md"), *checkout.glob("docs/*.md")]):
        text = re.sub(r"`([a-z_]+)::([a-z0-9_]+)`", r"test_\1.py::test_\2", page.read_text())
        for cited in re.findall(r"\w+\.py::\w+", text):
            if cited not in defined:
                yield f"{page.relative_to(checkout)}: there is no test {cited}"


def main(build: str, *chosen: str) -> int:
    files = [Path(name).resolve() for name in chosen] or [
        path for folder in C_FOLDERS for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".c", ".h", ".cpp")]
    # The longest first, so that no core idles at the end.
    files.sort(key=lambda path: path.stat().st_size, reverse=True)
    commands = [["clang-format", "--dry-run", "--Werror", *map(str, files)]]
    if not chosen:
        commands += [[sys.executable, "-m", "flake8"], [sys.executable, "-m", "mypy"]]
    commands += [["clang-tidy", "--quiet", "-p", os.path.abspath(build), str(path)]
                 for path in files if path.suffix == ".c"]

    complaints = [*layers.violations(CHECKOUT), *private_names.violations(CHECKOUT),
                  *missing_tests(CHECKOUT)]
    complaints += [f"{path}: longer than {MAX_FILE_LINES} lines" for path in files
                   if path.read_text().count("\n") > MAX_FILE_LINES]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints += filter(None, pool.map(complaints_of, commands))
    print("\n".join(complaints) or f"lint: {len(files)} C files, no complaints")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
