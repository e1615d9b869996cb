"""Starts a program that hangs, and shows what clrpeek says of it."""

import os
import subprocess
import sys

import cache
import csharp
import harness


def main() -> int:
    shop = csharp.build(cache.CHECKOUT / "examples/shop")
    with harness.start(shop, harness.LATEST) as target:
        command = [os.path.relpath(harness.CLRPEEK), "stack", str(target)]
        print(f"\nexamples/shop hangs, as process {target}.\n\n$", *command, flush=True)
        return subprocess.run([harness.CLRPEEK, *command[1:]]).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cache.SetupError as error:
        sys.exit(str(error))
