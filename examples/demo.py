"""Starts a program that hangs, and shows what clrpeek says of it."""

import os
import subprocess
import sys

import cache
import csharp
import harness

COMPLETE, FINDING = 0, 4


def show(*arguments: str) -> int:
    print("\n$", os.path.relpath(harness.CLRPEEK), *arguments, flush=True)
    return subprocess.run([harness.CLRPEEK, *arguments]).returncode


def main() -> int:
    shop = csharp.build(cache.CHECKOUT / "examples/shop")
    with harness.start(shop, harness.LATEST) as target:
        print(f"\nexamples/shop hangs, as process {target}.")
        statuses = [show(command, str(target)) for command in ("stack", "threads")]
    return 0 if statuses == [COMPLETE, FINDING] else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cache.SetupError as error:
        sys.exit(str(error))
