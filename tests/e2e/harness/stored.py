"""The dumps in tests/stored, which are kept as differences from their runtime's files."""

import hashlib
from pathlib import Path

from dotnet import Runtime

from .commands import run

RUNTIME = Runtime("10.0.0")


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def runtime_bytes(folder: Path) -> Path:
    """Writes one file with all of the runtime's libraries and assemblies."""
    parts = [*RUNTIME.framework.glob("*.so"), *RUNTIME.framework.glob("*.dll"),
             *RUNTIME.root.glob("host/fxr/*/*.so")]
    joined = folder / "runtime"
    with open(joined, "wb") as out:
        for part in sorted(parts, key=lambda path: path.name):
            out.write(part.read_bytes())
    return joined


def restore_dump(release: Path, folder: Path) -> Path:
    """Byte for byte as that release wrote it."""
    core, reference = folder / "core", runtime_bytes(folder)
    run("zstd", "--decompress", "--long=28", f"--patch-from={reference}",
        release / "dump.patch.zst", "-o", core)
    reference.unlink()
    assert digest(core) == (release / "dump.sha256").read_text().strip()
    return core
